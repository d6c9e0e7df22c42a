import sys
from unittest.mock import patch

import pytest

from streampca.cli import main


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as they are, and return the path."""

    def save(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        argv = ["streampca", *map(str, arguments)]
        with patch.object(sys, "argv", argv), pytest.raises(SystemExit) as stopped:
            main()
        output = capsys.readouterr()
        assert (stopped.value.code or 0) == status, output.err
        return output

    return call
