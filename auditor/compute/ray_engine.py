"""Runs the jobs on Ray's workers, which share the cache with this process."""

import importlib.util
import logging
import os
import pickle
import re
import socket
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from auditor import wording
from auditor.cache import EVIDENCE_CODE, Cache, code_version
from auditor.cache.shards import SHARD, writing_to_cache
from auditor.compute.engine import Engine, Item, Job, Result
from auditor.compute.networks.device import Device, choose
from auditor.compute.threads import chunks
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.images.decoding import strict_pillow
from auditor.inputs.samples import Samples

ATTEMPTS = 4  # For one shard, so that a file which kills its worker ends the audit.
MOST_CORES_PER_GPU = 8
# Ray reads these as it is imported, unless the user has set them.
SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_BACKEND_LOG_LEVEL": "fatal"}
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # On Linux too, despite the name.


class RayEngine(Engine):
    is_local = False

    def __init__(self, config: Config, samples: Samples, cache: Cache) -> None:
        if importlib.util.find_spec("ray") is None:
            raise AuditError("--engine ray needs Ray; run `pip install '.[ray]'` in the clone.")
        self.config, self.cache = config, cache
        is_shared = samples.plain_files and isinstance(samples.location, Path)
        self._folders = [Path(str(samples.location))] * is_shared
        self._cleanup = ExitStack()

    def __enter__(self) -> "RayEngine":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def _ray(self) -> Any:
        """Starts on first use. A connection that the user's code has made is used, and left."""
        address = self.config.ray_address
        for name, value in (SETTINGS if address else SETTINGS | ON_LOOPBACK).items():
            if name not in os.environ:
                os.environ[name] = value
                self._cleanup.callback(os.environ.pop, name, None)
        import ray

        if not ray.is_initialized():
            try:
                if address and address != "auto":
                    _knock(address)
                ray.init(
                    address or "local",
                    include_dashboard=None if address else False,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
            except (OSError, ValueError, RuntimeError) as error:
                raise AuditError(
                    f"Cannot {f'reach Ray at {address}' if address else 'start Ray'} "
                    f"({wording.first_line(error)}); see `ray status`, or leave out --engine ray."
                ) from None
            self._cleanup.callback(ray.shutdown)
        return ray

    @cached_property
    def _mark(self) -> Path:
        """A worker that cannot see it has another cache."""
        folder = self.cache.folder / "arrays"
        with writing_to_cache(folder):
            return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(dir=folder)))

    def device(self, own: Device) -> Device:
        if self.config.device != "cpu" and self._ray.cluster_resources().get("GPU"):
            return self._on_a_worker("cuda", num_gpus=1)
        if self.config.device.startswith("cuda"):
            raise AuditError("Ray's cluster has no GPU; leave out --device, or --engine ray.")
        return self._on_a_worker("cpu", num_cpus=1)

    def _on_a_worker(self, name: str, **resources: int) -> Device:
        task = self._ray.remote(choose).options(**resources)
        try:
            return self._ray.get(task.remote(name))
        except self._ray.exceptions.RayError as error:
            raise _failure(error) from None

    def run(
        self, job: Job[Item, Result], items: Iterable[Item], device: Device | None = None
    ) -> Iterator[Result]:
        needed = (*self._folders, *job.files, self._mark)
        order = _Order(
            pickle.dumps(job), self.cache, needed, code_version(*EVIDENCE_CODE), uuid4().hex
        )
        shards = map(pickle.dumps, chunks(items, SHARD))
        for results in self._spread(order, shards, device):
            yield from results
        self.cache.refresh()

    def map(self, function: Callable[[Item], Result], parts: Iterable[Item]) -> Iterator[Result]:
        listed = list(parts)
        return self._spread(function, listed) if len(listed) > 1 else map(function, listed)

    def _spread(
        self, function: Callable[[Any], Any], parts: Iterable[Any], device: Device | None = None
    ) -> Iterator[Any]:
        """In order, and only a little ahead, so that this process never holds all the work."""
        ray, (workers, each) = self._ray, self._pool(device)
        # With `max_calls`, a GPU's worker lives on too, and so builds its network once.
        task = ray.remote(
            max_calls=0, max_retries=ATTEMPTS - 1, scheduling_strategy="SPREAD", **each
        )(_call)
        shared, waiting = ray.put(function), deque[Any]()

        def first() -> Any:
            if isinstance(result := ray.get(waiting.popleft()), AuditError):
                raise result
            return result

        try:
            for part in parts:
                waiting.append(task.remote(shared, part))
                if len(waiting) > 2 * workers:
                    yield first()
            while waiting:
                yield first()
        except ray.exceptions.WorkerCrashedError:
            raise AuditError(
                f"Ray's workers died {ATTEMPTS} times on the same images, perhaps for lack of "
                "memory; what they finished is cached, so give them more and run again."
            ) from None
        except ray.exceptions.RayError as error:
            raise _failure(error) from None

    def _pool(self, device: Device | None) -> tuple[int, dict[str, int]]:
        """How many workers there is room for, and what each takes."""
        cores, gpus = (int(self._ray.cluster_resources().get(kind, 0)) for kind in ("CPU", "GPU"))
        if device is None or device.is_cpu:
            return max(cores, 1), {"num_cpus": 1}
        return gpus, {"num_gpus": 1, "num_cpus": int(np.clip(cores // gpus, 1, MOST_CORES_PER_GPU))}


def _knock(address: str) -> None:
    """Ray itself would wait many minutes for an answer."""
    if not (parts := re.fullmatch(r"\[?([^/]+?)\]?:(\d{1,5})", address)):
        raise AuditError(
            f"--ray-address takes the head node as HOST:PORT, or auto; {address} is neither."
        )
    socket.create_connection((parts[1], int(parts[2])), timeout=10).close()


def _failure(error: Exception) -> AuditError:
    cause = wording.first_line(getattr(error, "cause", error))
    return AuditError(
        f"Ray's workers failed ({cause}); what they finished is cached, so fix that and run again."
    )


def _call(function: Callable[[Any], Any], part: Any) -> Any:
    warnings.simplefilter("ignore")
    try:
        return function(part)
    except AuditError as error:
        return error


@dataclass(frozen=True)
class _Order:
    """One pass of a job. Called on a worker, it does a shard."""

    job: bytes
    cache: Cache = field(compare=False)
    needed: tuple[Path, ...]
    version: str
    name: str

    def __call__(self, shard: bytes) -> list:
        with strict_pillow():
            return list(_job_of(self)(pickle.loads(shard)))


@lru_cache(1)
def _job_of(order: _Order) -> Any:
    if absent := [path for path in order.needed if not path.exists()]:
        raise AuditError(
            f"A worker cannot see {absent[0]}; every machine needs the dataset, the cache and "
            "the model weights at the same paths as this one."
        )
    if order.version != code_version(*EVIDENCE_CODE):
        raise AuditError("A worker has another release of vision-auditor; install this one there.")
    order.cache.refresh()
    return pickle.loads(order.job)
