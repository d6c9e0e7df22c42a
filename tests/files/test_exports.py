"""What monitoring tools export gives the plain table's results, with no option."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.files.exports import EXPORTS, ODD, ROWS, TABLE, TIMES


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
