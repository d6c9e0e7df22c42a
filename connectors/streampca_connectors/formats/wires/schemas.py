"""The schemas that a stream has used, each fetched and compiled once."""

import time
from collections.abc import Callable

from streampca_connectors.formats.cells import BadRecord
from streampca_connectors.formats.settings import RegistrySettings
from streampca_connectors.formats.wires.registry import Registry, SchemaText, SchemaType

_MAX_CACHED = 1000  # schemas; a topic has a few versions, and the rest would be made-up ids
_FORGET_UNKNOWN_AFTER = 60.0  # seconds, since a missing schema may yet be imported


class Schemas[S](dict[bytes, S]):
    """Compiled schemas by a record's frame. A look-up fetches one, or raises BadRecord."""

    def __init__(
        self,
        settings: RegistrySettings,
        kind: SchemaType,
        compile: Callable[[list[SchemaText]], S],
    ) -> None:
        self._registry, self._compile = Registry(settings, kind), compile
        self._unknown: dict[bytes, tuple[float, str]] = {}

    def __missing__(self, frame: bytes) -> S:
        until, detail = self._unknown.get(frame, (0.0, ""))
        if time.monotonic() < until:
            raise BadRecord("unknown_schema", detail)
        try:
            return _cache(self, frame, self._load(frame))
        except BadRecord as fault:
            _cache(self._unknown, frame, (time.monotonic() + _FORGET_UNKNOWN_AFTER, fault.detail))
            raise

    def _load(self, frame: bytes) -> S:
        texts = self._registry.schemas(frame)
        try:
            return self._compile(texts)
        except Exception as error:  # compilers raise many kinds
            raise BadRecord("unknown_schema", f"its schema is unusable: {error}") from None


def _cache[V](cache: dict[bytes, V], frame: bytes, value: V) -> V:
    if len(cache) >= _MAX_CACHED:
        del cache[next(iter(cache))]
    cache[frame] = value
    return value
