"""What a text file may not say about itself."""

from dataclasses import dataclass
from typing import Literal

from streampca_connectors.errors import SettingsError
from streampca_connectors.spelling.dates import DayOrder
from streampca_connectors.spelling.numbers import Decimal

Dates = Literal[DayOrder, "serial", "epoch"]


@dataclass(frozen=True, slots=True)
class Conventions:
    """How to read a text file. What is None is taken from the file, where the file is clear."""

    encoding: str = "utf-8-sig"
    header: int | None = None  # the line of the column names; 0 if there is none
    decimal: Decimal | None = None
    dates: Dates | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)  # refuses codecs that are not for text, such as hex
        except LookupError:
            raise SettingsError(f"unknown encoding {self.encoding!r}") from None
