"""Damaged records must cost only themselves, and whatever is accepted must be safe to learn."""

import json
from contextlib import contextmanager

import msgpack
import numpy as np
from numpy.testing import assert_array_equal

from streampca_connectors.formats import Decoder, decoder_for
from streampca_connectors.values import MAX_KEY, MAX_TIME, REASONS, out_of_range
from tests.fuzz.mutations import damage, reshape
from tests.support.events import FORMATS, matrix
from tests.support.metrics import METRICS, fleet
from tests.support.registry import Registry

EVENTS = 12


@contextmanager
def decoders(forge):
    """Events have no checksum, so there is nothing to forge."""
    X = matrix(EVENTS)
    with Registry() as registry:
        cases = [_Case(write(X, registry), X) for write in FORMATS.values()]
        cases += [_MetricCase(*each) for each in METRICS.values()]
        yield lambda rng: rng.choice(cases).attempt(rng)


def _spoil(rng, value, format):
    if rng.random() < 0.5 and format == "msgpack":
        return msgpack.packb(reshape(rng, msgpack.unpackb(value)))
    if rng.random() < 0.5 and value.startswith(b'{"'):
        return json.dumps(reshape(rng, json.loads(value))).encode()
    frame = 5 if value[0] == 0 and rng.random() < 0.95 else 0  # a new id costs a request
    return value[:frame] + damage(rng, value[frame:])


class _Case:
    def __init__(self, written, X):
        self.settings, self.values, self.headers = written
        self.X = X
        self.decoder, self.careful = Decoder(self.settings), Decoder(self.settings)
        self.careful._reader.shortcut = lambda records: lambda record: 1 / 0

    def attempt(self, rng):
        values, headers = list(self.values), list(self.headers)
        spoiled = rng.sample(range(EVENTS), EVENTS // 2)
        for at in spoiled:
            values[at] = _spoil(rng, values[at], self.settings.format)
            if headers[at] and rng.random() < 0.05:
                headers[at] = [(name, damage(rng, value)) for name, value in headers[at]]
        try:
            return self.check(values, headers, spoiled)
        except Exception as error:
            error.add_note(f"{self.settings.format}: {[values[at][:600] for at in spoiled]}")
            raise

    def check(self, values, headers, spoiled):
        batch = self.decoder.decode(values, headers)
        accepted, rejected = batch.positions.tolist(), [r.position for r in batch.rejects]
        assert len({*accepted, *rejected}) + batch.skipped == EVENTS
        assert len(rejected) == len(set(rejected))
        for at in set(range(EVENTS)).difference(spoiled):
            assert (batch.values[accepted.index(at)] == self.X[at]).all()

        assert not out_of_range(batch.values).any()
        assert not np.isnan(batch.values).all(axis=1).any()
        assert batch.times is None or ((batch.times >= 0) & (batch.times < MAX_TIME)).all()
        assert all(key.encode() and len(key) <= MAX_KEY for key in batch.keys or ())
        assert all(r.reason in REASONS and r.detail.encode() for r in batch.rejects)

        # The shortcut may overlook damage in fields that it skips, and must differ in nothing else.
        slow = self.careful.decode(values, headers)
        unread = {r.position for r in slow.rejects if r.reason in ("malformed", "too_large")}
        rows = [row for row, at in enumerate(accepted) if at not in unread]
        assert_array_equal(batch.positions[rows], slow.positions)
        assert_array_equal(batch.values[rows], slow.values)
        assert batch.keys is None or [batch.keys[row] for row in rows] == slow.keys
        assert batch.times is None or (batch.times[rows] == slow.times).all()
        return "some accepted" if set(accepted) & set(spoiled) else "all refused"


class _MetricCase:
    def __init__(self, settings, write):
        self.settings, self.decoder = settings, decoder_for(settings)
        self.values = write(fleet(2)[1])[:EVENTS] * 2
        self.clean = decoder_for(settings).decode(self.values)

    def attempt(self, rng):
        values = list(self.values)
        spoiled = rng.sample(range(len(values)), len(values) // 2)
        for at in spoiled:
            values[at] = _spoil(rng, values[at], self.settings.format)
        try:
            return self.check(self.decoder.decode(values), spoiled)
        except Exception as error:
            error.add_note(f"{self.settings.format}: {[values[at][:600] for at in spoiled]}")
            raise

    def check(self, samples, spoiled):
        def untouched(given):
            rows, series = ~np.isin(given.positions, spoiled), given.catalogue.series
            columns = given.positions[rows], given.values[rows], given.times[rows]
            return [series[code] for code in given.codes[rows]], np.array(columns).tolist()

        assert untouched(samples) == untouched(self.clean)
        assert {reject.position for reject in samples.rejects} <= set(spoiled)
        assert all(r.reason in REASONS and r.detail.encode() for r in samples.rejects)
        assert not out_of_range(samples.values).any()
        assert not ((samples.times < 0) | (samples.times >= MAX_TIME)).any()
        for code in set(samples.codes.tolist()):
            assert 0 < len(samples.catalogue.keys[code].encode().decode()) <= MAX_KEY
            assert str(samples.catalogue.series[code]).encode()
        return "some accepted" if np.isin(samples.positions, spoiled).any() else "all refused"
