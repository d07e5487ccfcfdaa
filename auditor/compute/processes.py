"""Worker processes, for work in which threads would wait for the interpreter lock."""

from collections.abc import Callable
from typing import Any, TypeVar

from auditor.compute.threads import MOST_WORKERS, cores
from auditor.errors import AuditError

Result = TypeVar("Result")

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def in_a_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Waits for the result, so call it from as many threads as there are cores."""
    # Unlike those of multiprocessing, loky's workers do not run the user's script again.
    from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

    pool = get_reusable_executor(min(cores(), MOST_WORKERS), timeout=10, env=ONE_THREAD)
    try:
        result: Result = pool.submit(function, *arguments).result()
    except BrokenProcessPool:
        raise AuditError(
            "A worker process was killed, perhaps for lack of memory; close other programs, and "
            "audit again."
        ) from None
    return result
