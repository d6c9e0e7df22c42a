"""What monitoring tools export gives the plain table's results, with no option."""

import json
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streampca.errors import ConfigError
from streampca_connectors.errors import ConnectorError
from streampca_connectors.inference import Overrides
from tests.files.exports import EXPORTS, ODD, ROWS, TABLE, TIMES
from tests.support.tables import read_all

DAMAGE = [*',;: \n"{}[]-0=\\#', "", "null", "1e999", "[]", "{}", "é"]


@pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.__name__)
def test_fit_and_score_match_the_plain_table(run, saved, export):
    path = saved(export())
    fitted = run("fit", path, "--standardize", "--json")
    model = json.loads(fitted.out)
    spectrum = np.linalg.eigvalsh(np.corrcoef(TABLE.T))[::-1]
    assert_allclose(model["explained_variance_ratio"], spectrum / 3, rtol=2e-3)

    scored = run("score", path)
    records = [json.loads(line) for line in scored.out.splitlines()]
    assert len(records) == model["n_samples"] == ROWS * len({record["key"] for record in records})
    records = [record for record in records if record["key"] == records[0]["key"]]
    assert [record["time"] for record in records] == TIMES.tolist()
    assert records[ODD]["anomaly"]
    assert ("rejected" in scored.err) == (export.__name__ == "sar")  # its row of averages


@pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.__name__)
def test_a_damaged_export_is_read_or_refused_with_a_message(saved, export):
    data = data if isinstance(data := export(), bytes) else data.encode()
    for seed in range(2):
        rng = np.random.default_rng([seed, len(data)])
        damaged = bytearray(data[: rng.choice([300, 3000, len(data)], p=[0.4, 0.4, 0.2])])
        for place in rng.integers(min(len(damaged), 2000), size=rng.integers(1, 6)):
            damaged[place : place + rng.integers(3)] = rng.choice(DAMAGE).encode()
        with suppress(ConnectorError, ConfigError):
            found = read_all(saved(bytes(damaged)), asked=Overrides())
            assert not np.isinf(found.values).any()
