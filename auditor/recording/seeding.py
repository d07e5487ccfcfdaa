"""Starts two of a loader's workers for two epochs, to see whether their random numbers repeat."""

import copy
import multiprocessing
import pickle
import random
from functools import partial
from typing import Any

import numpy as np
import torch

from auditor.evidence.setup.habits import Seeding
from auditor.inputs.files import content_hash
from auditor.recording.items import private_copy

READS, SECONDS = 4, 30


def _states(dataset: Any) -> dict[str, str]:
    states: dict[str, Any] = {
        "random": random.getstate(),
        "numpy": np.random.get_state(),
        "torch": torch.get_rng_state().numpy(),
    }
    while dataset is not None:
        for name, value in getattr(dataset, "__dict__", {}).items():
            if isinstance(value, random.Random | np.random.RandomState | np.random.Generator):
                states[name] = value
        dataset = getattr(dataset, "dataset", None)
    return {name: content_hash(pickle.dumps(state)) for name, state in states.items()}


def _drawn(index: int, _: Any) -> dict[str, str]:
    """In a worker, in place of collating: the state of each generator that reading an item uses."""
    dataset: Any = getattr(torch.utils.data.get_worker_info(), "dataset", None)
    before = _states(dataset)
    for _ in range(READS):
        dataset[index]
    return {name: state for name, state in _states(dataset).items() if state != before[name]}


def seeding(loader: Any) -> Seeding | None:
    """None if it could not be tried."""
    has_own = len(_states(loader.dataset)) > len(_states(None))
    if loader.worker_init_fn is None and not has_own:
        return Seeding(False, False)  # torch gives each worker of each epoch seeds of its own.
    if (loader.multiprocessing_context or multiprocessing).get_start_method() != "fork":
        return None  # Spawned workers would run the script again.
    try:
        own = torch.utils.data.DataLoader(
            private_copy(loader.dataset),
            batch_sampler=[[0], [0]],
            num_workers=2,
            collate_fn=partial(_drawn, 0),
            worker_init_fn=loader.worker_init_fn,
            generator=copy.deepcopy(loader.generator),
            timeout=SECONDS,
            multiprocessing_context="fork",
        )
        (first, second), (later, _) = list(own), list(own)
    except Exception:  # The dataset may be a stream, or need the script's own loader.
        return None
    return Seeding(
        same_in_workers=loader.num_workers > 1 and bool(first.items() & second.items()),
        same_in_epochs=not loader.persistent_workers and bool(first.items() & later.items()),
    )
