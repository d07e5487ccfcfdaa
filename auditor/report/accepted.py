"""The baseline file: what a team knows of, so that a build fails only on what is new or worse."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, AnyStr

from auditor import wording
from auditor.config import LOOKS, Config
from auditor.constants import BASELINE_NAME, BASELINE_VERSION, KEY_LENGTH
from auditor.errors import AuditError
from auditor.report.decisions import Decision, parse_decisions
from auditor.report.read import read_versioned
from auditor.results import ModelRecord, Status
from auditor.system.atomic import replace_file

if TYPE_CHECKING:
    import pandas as pd

IMAGE_BYTES = 5  # Of the hash by which an unchanged image is known.


@dataclass(frozen=True)
class Known:
    check: str
    kind: str
    status: str
    message: str
    reason: str = ""
    size: float | None = None
    keys: list[str] = field(default_factory=list)
    near_keys: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Baseline:
    findings: list[Known] = field(default_factory=list)
    kept: list[Decision] = field(default_factory=list)
    look: str = "auto"  # Another resolution would flag slightly different images.
    images: frozenset[bytes] = frozenset()  # The `image_keys` of all that were there,
    checks: tuple[str, ...] = ()  # and the checks that saw them.
    model: ModelRecord | None = None


def read_sections(path: Path) -> dict[str, Baseline]:
    what = "the file that `audit accept` wrote"
    sections = read_versioned(path, what, "version", BASELINE_VERSION, "datasets")["datasets"]
    try:
        found = {
            name: Baseline(
                [Known(**one) for one in own["findings"]],
                parse_decisions(own["kept"], path),
                _look(own.get("look", "close")),
                frozenset(_cut(b64decode(own.get("images", ""), validate=True), IMAGE_BYTES)),
                tuple(own.get("checks", ())),
                _model(own["model"]) if "model" in own else None,
            )
            for name, own in sections.items()
        }
        [Status(known.status) for baseline in found.values() for known in baseline.findings]
    except (TypeError, KeyError, AttributeError, ValueError) as error:
        raise AuditError(
            f"{path} is malformed ({wording.first_line(error)}); undo its last edit."
        ) from None
    return found


def _cut(joined: AnyStr, size: int) -> list[AnyStr]:
    return [joined[start : start + size] for start in range(0, len(joined), size)]


def _model(stored: dict[str, Any]) -> ModelRecord:
    predictions = {
        target: {key: answer for answer, keys in own.items() for key in _cut(keys, KEY_LENGTH)}
        for target, own in stored["predictions"].items()
    }
    return ModelRecord(stored["name"], stored["classes"], predictions)


def write_sections(path: Path, sections: dict[str, Baseline]) -> None:
    datasets = {name: _stored(section) for name, section in sorted(sections.items())}
    content = json.dumps({"version": BASELINE_VERSION, "datasets": datasets}, indent=1) + "\n"
    try:
        replace_file(path, content.encode())
    except OSError as error:
        raise AuditError(
            f"Cannot write {path} ({wording.first_line(error)}); give another --baseline."
        ) from None


def _stored(section: Baseline) -> dict[str, Any]:
    stored: dict[str, Any] = {
        "findings": list(map(asdict, section.findings)),
        "kept": [one.stored() for one in section.kept],
        "look": section.look,
    }
    if section.images:
        stored |= {
            "checks": section.checks,
            "images": b64encode(b"".join(sorted(section.images))).decode(),
        }
    if model := section.model:
        by_answer = {target: defaultdict[str, str](str) for target in model.predictions}
        for target, own in model.predictions.items():
            for key, answer in sorted(own.items()):
                by_answer[target][answer] += key
        stored["model"] = {"name": model.name, "classes": model.classes, "predictions": by_answer}
    return stored


def image_keys(samples: "pd.DataFrame") -> list[bytes]:
    """For each row, what stands for its content, labels and split."""
    names = [
        "content_hash",
        "split",
        *(name for name in samples if name.partition(":")[0] == "label"),
    ]
    rows = zip(*(samples[name].tolist() for name in names), strict=True) if len(samples) else ()
    return [hashlib.sha256(ascii(row).encode()).digest()[:IMAGE_BYTES] for row in rows]


def _look(name: str) -> str:
    if name not in LOOKS:
        raise ValueError(f"{name!r} is no value of --look")
    return name


def load_baseline(config: Config, name: str) -> Baseline:
    """A file that was asked for by name, and knows one dataset, serves it under any name."""
    path = config.baseline or Path(BASELINE_NAME)
    sections = read_sections(path) if config.baseline or path.exists() else {}
    if config.baseline and len(sections) == 1:
        return next(iter(sections.values()))
    return sections.get(name, Baseline())


def model_for(config: Config, hashes: Iterable[str]) -> ModelRecord | None:
    """The accepted model of these images, so that to rename their folder does not lift the gate."""
    path = config.baseline or Path(BASELINE_NAME)
    models = [
        one.model for one in (read_sections(path) if path.exists() else {}).values() if one.model
    ]
    keys = {one[:KEY_LENGTH] for one in hashes} if models else set()

    def shared(model: ModelRecord) -> int:
        return sum(len(keys & own.keys()) for own in model.predictions.values())

    return max(filter(shared, models), key=shared, default=None)


def key_of(digest: str, path: str, is_readable: bool) -> str:
    """All empty files have one content, as have all saved error pages, so there the path counts."""
    return digest[:KEY_LENGTH] if is_readable else f"{digest[:KEY_LENGTH]} {path}".lstrip()
