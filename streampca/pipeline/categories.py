"""Text as features: an indicator for each common value, whose mean is that value's share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

import numpy as np
from msgspec import Struct

from streampca.inputs import Floats
from streampca.pipeline.units import parse_name, prepared_name

OTHER = "other"
SAMPLE = 100  # texts from which the common values are chosen: well within a monitor's warm-up
MAX_VALUES = 12  # for one field


class Category(Struct):
    """One text field. Until its common values are chosen, it is missing in every row."""

    field: str
    common: tuple[str, ...] | None = None
    sample: list[str] = []

    @classmethod
    def among(cls, field: str, features: Iterable[str]) -> Category:
        """The category as a monitor with these features knows it."""
        shares = (name for name, steps in map(parse_name, features) if steps == ("share",))
        values = [name.removeprefix(f"{field}=") for name in shares if name.startswith(f"{field}=")]
        return cls(field, tuple(value for value in values if value != OTHER) or None)

    @property
    def features(self) -> list[str]:
        values = (*(self.common or ()), OTHER)
        return [prepared_name(f"{self.field}={value}", ["share"]) for value in values]

    def rows_to_choice(self, texts: Sequence[str | None]) -> int:
        """How many of these rows come before the choice is made."""
        if self.common is not None:
            return len(texts)
        given = [row for row, text in enumerate(texts) if text is not None]
        wanted = SAMPLE - len(self.sample)
        return given[wanted - 1] + 1 if len(given) >= wanted else len(texts)

    def observe(self, texts: Sequence[str | None]) -> None:
        """Add to the sample, and choose once it is full: values that recur, the commonest first."""
        if self.common is not None:
            return
        self.sample += [text for text in texts if text is not None]
        if len(self.sample) >= SAMPLE:
            # Only a value that can be read back from a feature's name gets a feature.
            counts = Counter(t for t in self.sample if t != OTHER and not parse_name(f"={t}")[1])
            self.common = tuple(sorted(v for v, n in counts.most_common(MAX_VALUES) if n > 1))
            self.sample = []

    def encode(self, texts: Sequence[str | None]) -> Floats:
        """Rows x `features`."""
        if self.common is None:
            return np.full((len(texts), 1), np.nan)
        other = len(self.common)
        codes: Mapping[str | None, int] = {None: -1} | {v: i for i, v in enumerate(self.common)}
        indicators = np.vstack([np.eye(other + 1), np.full(other + 1, np.nan)])
        return indicators[list(map(codes.get, texts, repeat(other)))]
