"""The names under which tools record where a measurement was taken."""

import re

from streampca_connectors.files.names import plain

# The best first. A machine comes before what runs on it, as its metrics are judged together.
_SOURCES = (
    "host hostname instance node server machine computer vm pod container k8s.pod k8s.node "
    "service.instance agent device meter station site service tenant customer"
)
# These may as well name what is measured, as in `sensor,value`.
_VAGUE = "sensor source key id name scope"
_RANKS = {name: rank for rank, name in enumerate([*_SOURCES.split(), *_VAGUE.split()])}
_ENDING = re.compile(r"[._]?(name|id)$")

# What tells apart two sources of the same name.
PLACES = re.compile(
    r"(.*\.)?(dc|datacenter|region|zone|cluster|namespace|env|environment)(\.name)?"
)


def source_rank(name: str) -> int | None:
    """How well a name suits a key, from 0 up, or None if it is not called like a source.

    >>> source_rank("tags.HostName"), source_rank("device_id"), source_rank("request_id")
    (0, 14, None)
    """
    parts = plain(name).lstrip("@_").split(".")
    for start in range(len(parts)):
        ending = ".".join(parts[start:])
        for stem in (_ENDING.sub("", ending), ending):
            if stem in _RANKS and (start == 0 or stem not in ("id", "name")):
                return _RANKS[stem]
    return None


def is_surely_source(name: str) -> bool:
    return (rank := source_rank(name)) is not None and rank < len(_SOURCES.split())
