"""Reading a whole file as the commands do, for the tests of files."""

from types import SimpleNamespace

import numpy as np

from streampca.cli.reading import open_input
from streampca.pipeline import joined
from streampca_connectors.files import Conventions
from streampca_connectors.inference import Overrides


def read_all(path, features=None, key=(), time="", *, asked=None, **conventions):
    """With no key and no time, unless they are named or `asked` leaves them to inference."""
    key = (key,) if isinstance(key, str) else key
    asked = asked or Overrides(features=features and tuple(features), key=key, time=time, rates=())
    with open_input(path, Conventions(**conventions), asked) as source:
        pieces, read = [], source.table.read
        source.table.read = lambda events: (pieces.append(each) or each for each in read(events))
        batches = list(joined(source.read(), source.events, source.features))
        return SimpleNamespace(
            events=source.events,
            said="\n".join(source.describe()),
            names=list(source.features),
            values=np.concatenate([batch.values for batch in batches]).tolist(),
            positions=[int(p) for batch in batches for p in batch.positions],
            times=[float(t) for batch in batches if batch.times is not None for t in batch.times],
            keys=[key for batch in batches for key in batch.keys or ()],
            rejects=[reject for piece in pieces for reject in piece.rejects],
            dirty=[cell for piece in pieces for cell in getattr(piece, "dirty", [])],
        )
