"""Reads a checkpoint without running any code from it."""

import argparse
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PosixPath, PurePosixPath
from typing import Any

import numpy as np
import safetensors.torch
import torch

from auditor import wording
from auditor.config import is_hub_id
from auditor.errors import AuditError
from auditor.inputs.models import transformers_files
from auditor.inputs.models.exports import Exported, read_exported
from auditor.inputs.models.hub import sha256_of
from auditor.inputs.samples import Samples

# In timm's order: an averaged model is the one that its trainer validates.
STATE_KEYS = (
    *("state_dict_ema", "model_ema", "state_dict", "model_state_dict", "model", "model_state"),
    *("net", "weights"),
)
EXPORT = "torch.save(model.state_dict(), 'weights.pt')"


@dataclass(frozen=True)
class Checkpoint:
    name: str  # Says which part of the file was used.
    state: dict[str, torch.Tensor]
    classes: tuple[str, ...] = ()
    architecture: str | None = None
    preprocessing: dict[str, Any] | None = None  # Mean, std and size, as `audit plan` saves them.
    held_out: dict[str, list[str]] | None = None  # Its val and test paths, likewise.
    is_recognised: bool = False  # The architecture is a guess from the weights.
    files: tuple[Path, ...] = ()
    # A model that comes whole has no state, but one of these.
    exported: Exported | None = None
    module: torch.nn.Module | None = None
    processor: Any = None  # The module's own preprocessing.

    @cached_property
    def sha256(self) -> str:
        return sha256_of(*self.files)

    def split(self, samples: Samples) -> Samples:
        """Splits that a plan took from train exist only in its files, and must not count as
        train."""
        held_out, splits = self.held_out or {}, samples.splits.astype("U5")
        for split in {"val", "test"} & set(held_out) - set(splits):
            splits[np.isin(samples.paths, held_out[split]) & (splits == "train")] = split
        if (splits == samples.splits).all():
            return samples
        source = f"{samples.source}, split as in {self.name}"
        return replace(samples, splits=splits, source=source, class_folders=None)


def read_checkpoint(path: Path, option: str = "--checkpoint") -> Checkpoint:
    if path.is_dir() or is_hub_id(path):
        return _from_transformers(path, option)
    if not path.exists():
        raise AuditError(f"{path} does not exist; give {option} a model's file, folder or hub id.")
    if exported := read_exported(path):
        return Checkpoint(path.name, {}, files=tuple(exported.files), exported=exported)
    return replace(_from_state(path), files=(path,))


def _from_transformers(path: Path, option: str) -> Checkpoint:
    folder = transformers_files.local_folder(path.as_posix(), option)
    if not (folder / "config.json").is_file():
        raise AuditError(f"{path} has no config.json of transformers; give {option} a file in it.")
    model, missing = transformers_files.load_model(folder, "AutoModelForImageClassification")
    if lacking := [key for key in missing if "num_batches_tracked" not in key]:
        raise AuditError(f"{path} lacks {wording.listing(lacking, 2)}; give a trained classifier.")
    names = [name for _, name in sorted(model.config.id2label.items())]
    return Checkpoint(
        path.resolve().name if path.is_dir() else path.as_posix(),
        {},
        () if names[0] == "LABEL_0" else tuple(names),
        files=tuple(transformers_files.weight_files(folder)),
        module=model,
        processor=transformers_files.load_processor(folder),
    )


def _from_state(path: Path) -> Checkpoint:
    saved = _load(path)
    if _is_state(saved):
        return Checkpoint(path.name, dict(saved))
    key = next(
        (key for key in STATE_KEYS if isinstance(saved, Mapping) and _is_state(saved.get(key))),
        None,
    )
    if key is None:
        held = wording.listing(saved, 8) if isinstance(saved, Mapping) else type(saved).__name__
        raise AuditError(f"{path} holds {held}, but no state dict; export one with {EXPORT}.")
    classes = saved.get("classes", saved.get("class_names", saved.get("class_to_idx", ())))
    if isinstance(classes, Mapping):
        classes = sorted(classes, key=classes.__getitem__)
    architecture, preprocessing = saved.get("arch"), saved.get("preprocessing")
    return Checkpoint(
        f"{key} of {path.name}",
        dict(saved[key]),
        tuple(map(str, classes)) if isinstance(classes, list | tuple) else (),
        architecture if isinstance(architecture, str) else None,
        preprocessing
        if isinstance(preprocessing, dict) and {"mean", "std", "size"} <= set(preprocessing)
        else None,
        saved["held_out"] if isinstance(saved.get("held_out"), dict) else None,
    )


def _is_state(value: Any) -> bool:
    is_filled = isinstance(value, Mapping) and len(value) > 0
    return is_filled and all(isinstance(item, torch.Tensor) for item in value.values())


def _allowed() -> list[Any]:
    """What training scripts keep beside the weights: arguments, paths, NumPy scores and seeds."""
    rebuilders: list[Any] = [np.float64().__reduce__()[0], np.zeros(0).__reduce__()[0]]
    old_names = [(f, f"numpy.core.multiarray.{f.__name__}") for f in rebuilders]
    kinds = {type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}
    plain = (argparse.Namespace, PosixPath, PurePosixPath, np.ndarray, np.dtype)
    return [*plain, *rebuilders, *old_names, *kinds, *_random_generators()]


def _random_generators() -> list[Any]:
    random: Any = np.random
    made = (
        random.RandomState(0),
        random.default_rng(0),
        random.MT19937(0),
        random.PCG64(0),
        random.SeedSequence(0),
    )
    return [part for one in made for part in (type(one), one.__reduce__()[0])]


def _load(path: Path) -> Any:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load(path.read_bytes())
        with torch.serialization.safe_globals(_allowed()), path.open("rb") as file:
            return torch.load(file, map_location="cpu", weights_only=True)
    except OSError as error:
        raise AuditError(
            f"Cannot read {path} ({wording.first_line(error)}); give a weights file."
        ) from None
    except Exception as error:
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            culprit = str(error).partition("GLOBAL ")[2].split()[0]
            raise AuditError(
                f"{path} holds pickled objects ({culprit}), and loading those could run code; "
                f"export the weights alone with {EXPORT}."
            ) from None
        raise AuditError(
            f"{path} is damaged, or is no PyTorch checkpoint; export one with {EXPORT}."
        ) from None
