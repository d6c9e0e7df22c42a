"""Whether stored state fits today's config."""

import msgspec

from streampca.errors import ConfigError
from streampca.monitor import Monitor
from streampca.state import reading
from streampca.state.checkpoint import ConfigShape, Head
from streampca.views.text import names
from streampca.worker.config import START_AFRESH, Config, ModelSettings

NAMED = 10  # features in a message


def shape_of(config: Config, features: tuple[str, ...]) -> ConfigShape:
    model = msgspec.structs.asdict(config.model)
    return ConfigShape(config.kafka.topics, config.events.key_parts, features, model)


def check_shape(config: Config, features: tuple[str, ...], head: Head) -> str | None:
    """Refuse state that the config cannot take on. Return a warning if features are lost."""
    stored, wanted = head.shape, shape_of(config, features)
    # Positions name a topic by its place in the list, so the list may only grow at its end.
    for setting, was, now in (
        ("kafka.topic", stored.topics, wanted.topics[: len(stored.topics)]),
        ("events.key", stored.key if head.cells else wanted.key, wanted.key),
    ):
        if was != now:
            before, after = (", ".join(each) or "not set" for each in (was, now))
            raise ConfigError(
                f"{setting} is {after}, but was {before} when the stored state was learned: "
                f"change it back, {START_AFRESH}"
            )
    if not head.cells or stored == wanted:
        return None
    with reading("checkpoint"):
        model = msgspec.convert(stored.model, ModelSettings)
        probe = Monitor(features=stored.features, **model.arguments())
        probe.process([[0.0] * len(stored.features)], t=0.0)  # an empty monitor takes any setting
    try:
        probe.adapted(features, **config.model.arguments())
    except ConfigError as error:
        raise misfit(error) from None
    if not (lost := sorted(set(stored.features).difference(features))):
        return None
    return (
        f"events.features no longer has {names(lost, NAMED)}: "
        "each key forgets that for good at its next event"
    )


def misfit(error: ConfigError) -> ConfigError:
    return ConfigError(
        f"the stored state does not fit the config: {error}. Undo that, {START_AFRESH}"
    )
