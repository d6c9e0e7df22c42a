"""A cache for what a stream repeats, such as its keys and its series."""

from collections.abc import Callable

_ENTRY_BYTES = 200  # about what an entry takes besides its argument


class Memo[K, V](dict[K, V]):
    """A function's results by argument. A hit costs one dict look-up, with no Python call.

    It is bounded in bytes, since arguments come from records, and starts again when it is full.
    """

    def __init__(self, function: Callable[[K], V], max_bytes: int = 32 << 20) -> None:
        self._function, self._max_bytes, self._bytes = function, max_bytes, 0

    def __missing__(self, argument: K) -> V:
        result = self._function(argument)
        if self._bytes > self._max_bytes:
            self.clear()
            self._bytes = 0
        self._bytes += _ENTRY_BYTES + len(repr(argument))
        self[argument] = result
        return result
