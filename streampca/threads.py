"""Hold BLAS to one thread while streampca computes, and give the caller's setting back after.

A stream's matrix products are small. Threads gain little on them, and on a busy machine they
cost tenfold, because each product waits until every thread has been scheduled.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import scipy.linalg  # noqa: F401  # loads scipy's own BLAS, so that threadpoolctl finds it
from threadpoolctl import ThreadpoolController


def single_threaded[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Run a function with one BLAS thread, which costs some microseconds a call."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if all(pool.num_threads == 1 for pool in _blas().lib_controllers):
            return function(*args, **kwargs)
        with _blas().limit(limits=1):
            return function(*args, **kwargs)

    return wrapper


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
