import inspect
import re
from pathlib import Path

import pytest

from streampca import ConfigError, Monitor
from streampca.worker import tables
from streampca.worker.config import Config, ModelSettings, load_config
from streampca.worker.loop import Worker
from streampca_connectors.kafka.memory import MemoryCluster

ROOT = Path(__file__).parents[2]
LEAST = 'name = "n"\nkafka.topic = "t"\nevents.features = ["a", "b"]\n'


@pytest.fixture
def load(tmp_path):
    def load(text="", **environ):
        (tmp_path / "c.toml").write_text(LEAST + text)
        return load_config(tmp_path / "c.toml", environ)

    return load


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.toml")), ids=lambda path: path.name)
def test_each_example_runs(path):
    config, cluster = load_config(path, {"STREAMPCA_KAFKA__CREATE_TOPICS": "true"}), MemoryCluster()
    cluster.create(config.kafka.topic, 1)
    Worker(config, cluster).run(until_end=True)
    assert cluster.describe(config.topic("state")).compacted


def test_the_reference_lists_every_setting_and_no_other():
    documented = re.findall(r"^\| `([a-z_.]+)` \|", (ROOT / "docs/config.md").read_text(), re.M)
    names = [name for name in tables.settings_of(Config) if ".registry.oauth." not in name]
    leaves = [name for name in names if not any(other.startswith(f"{name}.") for other in names)]
    assert sorted(documented) == sorted(leaves)


def test_the_model_table_has_the_monitors_arguments_and_defaults():
    defaults = {name: p.default for name, p in inspect.signature(Monitor).parameters.items()}
    del defaults["features"]
    assert ModelSettings().arguments() == defaults


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model.halflife = 5", "unknown setting model.halflife: did you mean model.half_life?"),
        ("[modle]", "did you mean model?"),
        ('brokers = "a:1"', "did you mean kafka.brokers?"),
        ('model.standardize = "yes"', "model.standardize: Expected `bool`, got `str`"),
        ('state.interval = "soon"', "state.interval must be a duration"),
        ("keys.limit = 0", "keys.limit: Expected `int` >= 1"),
        ("[model", "not valid TOML"),
        ("model.alarm_rate = 5.0", "[model]: alarm_rate must be"),
    ],
)
def test_a_fault_is_named(load, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        Worker(load(text), MemoryCluster())


def test_the_environment_overrides_the_file_with_the_right_types(load):
    config = load(
        'kafka.sasl = "PLAIN"\nkafka.username = "u"\nmodel.half_life = 5',
        STREAMPCA_NAME="other",
        STREAMPCA_KAFKA__PASSWORD="1234",
        STREAMPCA_KAFKA__TLS="true",
        STREAMPCA_MODEL__HALF_LIFE="6h",
        STREAMPCA_MODEL__N_COMPONENTS="1",
        STREAMPCA_EVENTS__FEATURES='["c", "d"]',
        STREAMPCA_PORT="tcp://10.0.0.1:9464",  # as Kubernetes sets it for a service of that name
    )
    assert (config.name, config.kafka.tls, config.events.features) == ("other", True, ("c", "d"))
    assert (config.model.half_life, config.model.n_components) == ("6h", 1)
    assert config.secrets() == ["1234"]


def test_a_misspelt_variable_is_named_without_its_value(load):
    with pytest.raises(ConfigError, match=r"did you mean kafka\.password\?") as refusal:
        load(STREAMPCA_KAFKA__PASWORD="hunter2")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "environ", [{"STREAMPCA_NAME": "a b"}, {"STREAMPCA_KAFKA__TOPIC": "n.scores"}]
)
def test_names_that_kafka_would_refuse_or_that_would_loop_are_refused(load, environ):
    with pytest.raises(ConfigError, match="name"):
        load(**environ)
