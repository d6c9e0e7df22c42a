"""Putting time limits on calls, and trying them again."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from threading import Thread

from streampca_connectors.errors import Unavailable

FIRST_ATTEMPT = 0.7  # seconds: short, so that a dead broker costs little
GROWTH = 1.5  # of each attempt over the last, so that a slow broker is heard in the end
PAUSE = 0.1


def attempts(patience: float) -> Iterator[float]:
    """The time limit of each attempt that fits in so many seconds. There is always one."""
    deadline, limit = time.monotonic() + patience, FIRST_ATTEMPT
    yield min(limit, patience)
    while (left := deadline - time.monotonic()) > 2 * PAUSE:
        time.sleep(PAUSE)
        limit = min(limit * GROWTH, left - PAUSE)
        yield limit


def retry[Answer](ask: Callable[[float], Answer], patience: float) -> Answer:
    """Call `ask` with a time limit, until it no longer raises `Unavailable`."""
    for timeout in attempts(patience):
        try:
            return ask(timeout)
        except Unavailable as error:
            cause = str(error)
    raise Unavailable(cause)


def in_background[Answer](call: Callable[[], Answer]) -> Future[Answer]:
    """Unlike an executor's, this thread does not hold up the exit if the call never returns."""
    done: Future[Answer] = Future()

    def run() -> None:
        try:
            done.set_result(call())
        except Exception as error:
            done.set_exception(error)

    Thread(target=run, daemon=True).start()
    return done


def within[Answer](timeout: float, call: Callable[[], Answer]) -> Answer:
    """For the calls that take no time limit, or that overstay it. Raises `TimeoutError`."""
    if not wait([done := in_background(call)], timeout).done:
        raise TimeoutError(f"no answer within {timeout:.3g} s")
    return done.result()
