"""Gives an unchanged audit its last results, which spares it even the import of torch."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from auditor import registry
from auditor.cache import LIBRARIES, code_version, fingerprint
from auditor.config import Config
from auditor.evidence.store import Store
from auditor.inputs.samples import Samples
from auditor.results import Status
from auditor.run_checks import Measured, measure

# Options that act only after our own checks. Every other option is part of the key.
AFTERWARDS = (
    "checks",
    "out",
    "no_images",
    "baseline",
    "decisions",
    "fail_on",
    "cache_limit",
    "configured",
)
# These bring code or files of the user's, whose changes the key would not see.
UNKEYED = ("transform", "model", "checkpoint", "predictions", "deploy", "setup", "export")


def recall_or_measure(checks: Sequence[registry.Check], store: Store) -> Measured:
    config: Config = store.get("config")
    if config.no_cache or any(getattr(config, name) is not None for name in UNKEYED):
        return measure(checks, store)
    shards = store.get("cache").shards("results", code_version("auditor", *LIBRARIES))
    options = {f.name: getattr(config, f.name) for f in fields(config) if f.name not in AFTERWARDS}
    options["kept"] = sorted(store.get("kept"))
    key = fingerprint(options, [check.id for check in checks], *_listed(store.get("samples")))
    # The key leaves out the contents, so that a mistyped option is refused before the scan.
    if (kept := _load(shards.get(key))) and _still_holds(*kept, store):
        store.get("progress").say("Nothing has changed since the last audit; its results hold.")
        return kept[0]
    measured = measure(checks, store)
    if all(result.status is not Status.CRASHED for result in measured.results):
        state = fingerprint(_contents(store), _described(measured, store))
        shards.put({key: pickle.dumps((measured, state), protocol=4)})
    return measured


def _listed(samples: Samples) -> list[bytes]:
    """All that is known of the images before they are opened."""
    both = (one for one in (samples, samples.drawn_from) if one)
    return [pickle.dumps(replace(one, read=bytes, drawn_from=None), protocol=4) for one in both]


def _still_holds(measured: Measured, state: str, store: Store) -> bool:
    return state == fingerprint(_contents(store), _described(measured, store))


def _contents(store: Store) -> str:
    scan = store.get("scan")
    return fingerprint(scan.digests, scan.errors)


def _described(measured: Measured, store: Store) -> list[object]:
    """The weights that can change under their name: not timm's, but a file's or a hub id's."""
    found: list[object] = []
    for role in measured.run.weights:
        spec = getattr(store.get("config"), role) or ""
        if spec and ("/" in spec or Path(spec).expanduser().exists()):
            weights = store.get(role)
            found.append((weights.sha256, weights.config, weights.arguments))
    return found


class _PlainData(pickle.Unpickler):
    """A cache may be shared or restored from elsewhere, so nothing in it may run."""

    VALUES = (
        *(("builtins", "range"), ("numpy", "ndarray"), ("numpy", "dtype")),
        *product(("numpy._core.multiarray", "numpy.core.multiarray"), ("_reconstruct", "scalar")),
    )
    HOMES = ("auditor.results", "auditor.exhibits", "auditor.run_checks")

    def find_class(self, module: str, name: str) -> Any:
        if module in self.HOMES:
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        elif (module, name) in self.VALUES:
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def _load(stored: bytes | None) -> tuple[Measured, str] | None:
    try:
        return _PlainData(io.BytesIO(stored)).load() if stored else None
    except pickle.UnpicklingError:
        return None
