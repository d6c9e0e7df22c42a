import pytest

from streampca_connectors.kafka.memory import MemoryCluster
from tests.support.console import Console
from tests.support.hosts import Hosts


@pytest.fixture
def console(tmp_path, monkeypatch, capsys):
    return Console(tmp_path, monkeypatch, capsys)


@pytest.fixture
def hosts(console):
    """Three trained hosts on two partitions, in memory, with no worker running."""
    cluster = MemoryCluster()
    console.attach(cluster)
    hosts = Hosts(cluster, console.folder, partitions=2)
    hosts.send(2000)
    hosts.run()
    return hosts
