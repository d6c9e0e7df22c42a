"""Spreading the loading of thousands of monitors over the processor's cores."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

JOBS_IN_A_TURN = 250  # about a quarter of a second, which is also what a process must be worth
MOST_PROCESSES = 8

_inherited: list[Callable[[], Any]] = []


def results_of[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Forked processes share the jobs' gigabytes with no copy. Only Linux can fork safely."""
    processes = min(os.process_cpu_count() or 1, MOST_PROCESSES, len(jobs) // JOBS_IN_A_TURN)
    if processes < 2 or sys.platform != "linux":
        return [job() for job in jobs]
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(processes, fork, _inherit, (jobs,)) as pool:
        return list(pool.map(_run, range(len(jobs)), chunksize=JOBS_IN_A_TURN))


def _inherit(jobs: Sequence[Callable[[], Any]]) -> None:
    _inherited.extend(jobs)


def _run(index: int) -> Any:
    return _inherited[index]()
