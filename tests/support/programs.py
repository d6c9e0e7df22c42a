"""Outside programs that some tests need."""

import os
import shutil

import pytest


def require(name):
    """The path of a program. Without it the test is skipped, except in CI, where it fails."""
    if os.environ.get("QUICK"):
        pytest.skip("`make quick` runs no outside program")
    path = shutil.which(name)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"this test needs `{name}`, which is not on the PATH")
    return path
