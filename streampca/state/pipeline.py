"""What the pipeline stores besides monitors."""

from streampca.state import State


class SavedKey(State, frozen=True, array_like=True):
    events: int
    last_event: int  # the number of its latest event, among those of all keys
    last_seen: float  # by the wall clock
    counters: dict[str, tuple[float, float]]  # each one's last value, and the time of that


class SavedCategory(State, frozen=True):
    common: tuple[str, ...] | None  # None until they are chosen
    sample: list[str]


class SavedPipeline(State, frozen=True):
    categories: dict[str, SavedCategory]
    events: int
    candidates: dict[int, tuple[int, int]]  # by a hash of the key: its first event, and its count


class SavedTimeline(State, frozen=True, array_like=True):
    """One key's place in a join. Steps are counted from the epoch."""

    previous: int
    open: dict[int, int]  # rows by step
    closed: list[tuple[int, int]]
    last_closed: int
    run: int
    heard: int | None


class SavedJoin(State, frozen=True):
    features: tuple[str, ...]
    every: float
    timelines: dict[str, SavedTimeline]
    rows: int  # opened so far
    round: list[int]
    round_length: int
    texts: dict[int, dict[str, str]]  # by row
    pending: dict[str, bytes]  # the columns of a table of samples, each compressed with zstd
    carried: dict[str, bytes]
