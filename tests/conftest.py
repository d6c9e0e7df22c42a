"""Fixtures for tests that need real Kafka."""

import os
import uuid
from types import SimpleNamespace

import pytest

from streampca_connectors.kafka import KafkaSettings, connect
from tests.support.broker import Broker
from tests.support.programs import require
from tests.support.secure_broker import SecureBroker
from tests.support.three_brokers import ThreeBrokers


@pytest.fixture(scope="session")
def java():
    require("java")
    require("mvn")


@pytest.fixture(scope="session")
def broker(request):
    """One broker for the whole run. TEST_BROKER=HOST:PORT names one that is already running."""
    if address := os.environ.get("TEST_BROKER"):
        yield SimpleNamespace(address=address)
    else:
        request.getfixturevalue("java")
        with Broker() as running:
            yield running


@pytest.fixture(scope="session")
def own_broker(java, tmp_path_factory):
    """A second broker, which a test may stop or stall if it leaves it running. It also has TLS."""
    with SecureBroker(tmp_path_factory.mktemp("certificates")) as running:
        yield running


@pytest.fixture(scope="module")
def three_brokers(java):
    """A replicated cluster. A test may stop its brokers if it leaves them running."""
    with ThreeBrokers() as running:
        yield running


@pytest.fixture(params=["kafka-python", "confluent"])
def client(request):
    return request.param


@pytest.fixture
def topic():
    """A name that no other test uses. The topic is not created."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def cluster(broker, client, topic):
    with connect(KafkaSettings(brokers=broker.address, topic=topic, client=client)) as connected:
        yield connected
