"""Runs work on threads, a bounded way ahead of whoever consumes it."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # It brings a BLAS of its own.

    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> AbstractContextManager:
    """For small products and for work that is threaded already, where BLAS's threads only fight."""
    return _blas().limit(limits=1)


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(itertools.islice(iterator, size)):
        yield chunk


def blocks(count: int, size: int = 8192) -> Iterator[slice]:
    """Cuts work on a long array into parts whose temporaries are small."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def threaded(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = 0
) -> Iterator[Result]:
    """Results come in order. Pillow, OpenCV and hashlib release the interpreter lock."""
    workers = workers or min(cores(), MOST_WORKERS)
    pool = ThreadPoolExecutor(workers)
    try:
        running: deque = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
