import pytest

from tests.support.registry import Registry


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr("streampca_connectors.formats.wires.registry.REPLICA_LAG", 0.0)
    with Registry() as running:
        yield running
