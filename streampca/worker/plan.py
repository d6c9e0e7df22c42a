"""A new worker's two decisions: whether to gather, and where to start. The first stored holds."""

import logging
import math
import uuid
from contextlib import closing

from streampca.errors import ConfigError
from streampca.state import pack
from streampca.state.checkpoint import InputPlan
from streampca.worker.checkpoints.layout import PLAN
from streampca.worker.checkpoints.reading import first_plan
from streampca.worker.checkpoints.stores import Store
from streampca.worker.config import START_AFRESH, Config
from streampca.worker.gathering.rule import GatherDecision, decide_gathering
from streampca.worker.inputs.metadata import Metadata
from streampca.worker.inputs.start import moment
from streampca_connectors.kafka import Cluster

log = logging.getLogger(__name__)

# Each partition's keys are scored together, so more of them would only make the batches smaller.
MOST_ROWS_PARTITIONS = 8


class InputPlanner:
    """Workers that start together may each propose a plan. They all follow the first in the log."""

    def __init__(self, config: Config, cluster: Cluster, store: Store, metadata: Metadata) -> None:
        self._config = config
        self._cluster = cluster
        self._store = store
        self._metadata = metadata
        self._starts: dict[str, dict[int, int]] | None = None  # kept, or "latest" would move on

    def settle(self) -> InputPlan | None:
        """The plan to follow, or None while there are no events to decide from."""
        if plan := self._stored():
            self._review(plan)
            return plan
        if self._starts is None:
            self._starts = self._find_starts()
        if (decision := self._decision()) is None:
            return None
        partitions = rows_partitions(self._config, self._metadata.widest) if decision.gather else 0
        proposal = InputPlan(decision.gather, partitions, self._starts)
        self._store.append((PLAN + uuid.uuid4().hex.encode(), pack("plan", proposal)))
        if (plan := self._stored()) and plan.gather == decision.gather:
            doing = "gathering each key's events" if plan.gather else "not gathering"
            log.info("%s, because %s", doing, decision.reason)
        return plan

    def _stored(self) -> InputPlan | None:
        with closing(self._store.read([0])) as stored:
            return first_plan(stored)

    def _decision(self) -> GatherDecision | None:
        if (gather := self._config.events.gather) != "auto":
            return GatherDecision(gather, f"events.gather is {str(gather).lower()}")
        return decide_gathering(self._config, self._cluster)

    def _find_starts(self) -> dict[str, dict[int, int]]:
        start = moment(self._config.kafka.start, "kafka.start")
        times = {} if start == -math.inf else dict.fromkeys(self._config.kafka.topics, start)
        if self._cluster.layout(rows := self._config.topic("rows")):
            times[rows] = math.inf  # what it holds is from state that has been deleted
        return {topic: self._cluster.offsets_at(topic, time) for topic, time in times.items()}

    def _review(self, plan: InputPlan) -> None:
        check_plan(self._config, plan)
        if plan.gather:
            log.info("gathering each key's events, as the stored state does")
        elif (decision := decide_gathering(self._config, self._cluster)) and (
            advice := advice_on(plan, decision)
        ):
            log.warning("%s", advice)


def rows_partitions(config: Config, widest: int) -> int:
    """How many partitions gathered rows get, given the most that an input topic has."""
    if config.state.file or not config.events.key_parts:
        return 1
    return min(widest, MOST_ROWS_PARTITIONS)


def check_plan(config: Config, plan: InputPlan) -> None:
    """Refuse a config that asks for another plan than the stored one."""
    wanted = True if len(config.kafka.topics) > 1 else config.events.gather
    if wanted not in ("auto", plan.gather):
        asks = "kafka.topic is a list" if config.events.gather == "auto" else "events.gather says"
        raise ConfigError(
            f"the stored state was learned {'with' if plan.gather else 'without'} gathering, and "
            f"cannot switch as {asks}: change that back, {START_AFRESH}. `streampca export` and "
            "`restore` take the models along"
        )


def advice_on(plan: InputPlan, decision: GatherDecision) -> str | None:
    """What to tell the operator of a worker that should gather and does not."""
    if plan.gather or not (decision.gather and decision.certain):
        return None
    return (
        f"this worker should gather and does not: {decision.reason}, and each part is scored "
        "alone. To gather, start under a new `name`; `streampca export` and `restore` take the "
        "models along"
    )
