"""Points in a topic's history, as settings and options name them."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime

from streampca.errors import ConfigError
from streampca.summaries.span import Span

_ENDS = {"earliest": -math.inf, "latest": math.inf}


def moment(value: object, setting: str) -> float:
    """Seconds since the epoch. A duration counts back from now, and a time without a zone is UTC.

    >>> moment("earliest", "kafka.start"), moment("2026-01-01T01:00+01:00", "kafka.start")
    (-inf, 1767225600.0)
    """
    text = str(value)  # TOML's own dates and times print in ISO 8601
    if text in _ENDS:
        return _ENDS[text]
    with suppress(ValueError):
        parsed = datetime.fromisoformat(text)
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    with suppress(ConfigError):
        return time.time() - Span.parse(setting, text).size
    raise ConfigError(
        f'{setting} must be "earliest", "latest", a duration such as "7d", '
        'or a time such as "2026-03-01T12:00:00Z"'
    )
