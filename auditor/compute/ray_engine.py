"""Runs the jobs on Ray Data's workers, which share the dataset and the cache with this process."""

import importlib.util
import logging
import os
import pickle
import re
import socket
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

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
        if not samples.plain_files or samples.location is None:
            raise AuditError(
                "Ray's workers are sent paths, so each image must be a file in a folder; unpack "
                "the dataset, or leave out --engine ray."
            )
        self.config, self.location, self.cache = config, samples.location, cache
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

    def _new_tally(self) -> Path:
        """Where workers count their attempts. One that cannot see it has another cache."""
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
        ray = self._ray
        shards = [
            {"number": number, "pickled": pickle.dumps(shard)}
            for number, shard in enumerate(chunks(items, SHARD))
        ]
        workers, each = self._pool(device)
        needed, version = [self.location, *job.files], code_version(*EVIDENCE_CODE)
        dataset = ray.data.from_items(shards, override_num_blocks=len(shards))
        _quietly_and_in_order(dataset.context)
        done = dataset.map_batches(
            _Worker,
            fn_constructor_args=(pickle.dumps(job), self._new_tally(), needed, version),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=min(workers, len(shards))),
            **each,
        )
        try:
            for row in done.iter_rows():
                if isinstance(results := pickle.loads(row["pickled"]), AuditError):
                    raise results
                yield from results
        except ray.exceptions.RayError as error:
            raise _failure(error) from None
        self.cache.refresh()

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


def _quietly_and_in_order(context: Any) -> None:
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _failure(error: Exception) -> AuditError:
    cause = wording.first_line(getattr(error, "cause", error))
    return AuditError(
        f"Ray's workers failed ({cause}); what they finished is cached, so fix that and run again."
    )


class _Worker:
    """Lives for the whole pass, and so builds its network once."""

    def __init__(self, job: bytes, tally: Path, needed: list[Path], version: str) -> None:
        warnings.simplefilter("ignore")
        self.tally, self.problem = tally, ""
        if absent := [path for path in (*needed, tally) if not path.exists()]:
            self.problem = (
                f"A worker cannot see {absent[0]}; every machine needs the dataset, the cache and "
                "the model weights at the same paths as this one."
            )
        elif version != code_version(*EVIDENCE_CODE):
            self.problem = "A worker has another release of vision-auditor; install this one there."
        else:
            self.job = pickle.loads(job)

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[bytes]]:
        found = map(self._results, batch["number"], batch["pickled"])
        return {"pickled": [pickle.dumps(results) for results in found]}

    def _results(self, number: int, shard: bytes) -> list | AuditError:
        if self.problem:
            return AuditError(self.problem)
        try:
            self._count_attempt(number)
            with strict_pillow():
                return list(self.job(pickle.loads(shard)))
        except AuditError as error:
            return error

    def _count_attempt(self, number: int) -> None:
        """Ray itself would try for ever."""
        with writing_to_cache(self.tally.parent), (self.tally / str(number)).open("ab") as file:
            attempts = file.tell()
            file.write(b".")
        if attempts >= ATTEMPTS:
            raise AuditError(
                f"Ray's workers died {ATTEMPTS} times on the same {SHARD} images, perhaps for "
                "lack of memory; what they finished is cached, so give them more and run again."
            )
