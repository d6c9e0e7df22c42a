"""What goes into inference, and what comes out."""

from copy import replace
from dataclasses import dataclass, field

from streampca_connectors.files.names import listed, printable
from streampca_connectors.formats import METRIC_FORMATS, EventSettings


@dataclass(frozen=True, slots=True, kw_only=True)
class Overrides:
    """The user's decisions. None leaves a choice to inference, and an empty value declines it."""

    features: tuple[str, ...] | None = None
    key: tuple[str, ...] | None = None
    time: str | None = None
    metric: tuple[str, ...] | None = None  # the columns that name a row's metric
    every: str | None = None
    where: dict[str, str] = field(default_factory=dict)
    rates: tuple[str, ...] | None = None
    logs: tuple[str, ...] | None = None
    keep: tuple[str, ...] = ()
    pooled: bool = False  # all rows go into one model, so a key and a time serve only to join

    @property
    def declines_join(self) -> bool:
        return self.every == "" or self.metric == ()


@dataclass(slots=True)
class Inference:
    """Settings for some data, and what a person should know of how they were chosen."""

    events: EventSettings
    overrides: Overrides
    left_out: dict[str, str] = field(default_factory=dict)  # name -> why
    constant: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    possible_key: str | None = None  # recurs, but may be an outcome and not a source
    classes: str | None = None  # a column of a few labels or names, by which to colour rows

    def prepare(self, rates: tuple[str, ...], logs: tuple[str, ...]) -> None:
        """Adopt the counters and the skewed features that were found, unless the user chose."""
        asked = self.overrides
        if rates and asked.pooled:
            self.notes.append(f"Ever rising, so better used as a rate: {listed(rates)}")
        self.events = replace(
            self.events,
            rates=rates if asked.rates is None else asked.rates,
            logs=logs if asked.logs is None else asked.logs,
        )

    def describe(self) -> list[str]:
        """Each choice that was not the user's, with the option that declines it."""
        events, asked = self.events, self.overrides
        lines = []
        if join := events.joining:
            shape = (
                f"one metric in a row, named by {listed(join.name_fields)} (--metric changes it)"
            )
            shape = events.format if events.format in METRIC_FORMATS else shape
            lines.append(
                f"Shape: {shape}, joined into a row every {join.every} (--every changes it)"
            )
        if events.key and asked.key is None:
            effect = "whose rows are pooled" if asked.pooled else "with a model for each value"
            lines.append(f"Key: {listed(events.key_parts)}, {effect} (--key none declines)")
        if events.time and asked.time is None:
            decline = "--time changes it" if join else "--time none declines"
            lines.append(f"Time: {printable(events.time)} ({decline})")
        lines.append(f"Features: {listed(events.features, 20 if join else 60)}")
        if events.rates and asked.rates is None:
            lines.append(f"Counters, as rates: {listed(events.rates)} (--rates none declines)")
        if events.logs and asked.logs is None:
            lines.append(f"Skewed, on a log scale: {listed(events.logs)} (--logs none declines)")
        lines += self.remarks()
        if self.possible_key and not asked.pooled:
            lines.append(
                f"Hint: --key {printable(self.possible_key)} gives each value its own model."
            )
        return lines

    def remarks(self, *, constants: bool = True) -> list[str]:
        """What is not used and why, and whatever else needs a look."""
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(name)
        lines = [f"Left out ({why}): {listed(names)}" for why, names in by_reason.items()]
        if self.constant and constants:
            lines.append(f"Constant in the sample: {listed(self.constant)}")
        return lines + self.notes
