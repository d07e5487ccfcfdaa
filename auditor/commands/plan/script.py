"""Writes train.py and its split, never over a file that exists."""

import itertools
import json
import os
from pathlib import Path

import jinja2
import numpy as np
import timm

from auditor import wording
from auditor.commands.plan.settings import Settings
from auditor.commands.plan.split import Split
from auditor.constants import SPLIT_VERSION
from auditor.errors import AuditError
from auditor.evidence.images.scan import Scan
from auditor.inputs.images.bit_depth import Ranges
from auditor.inputs.samples import Samples
from auditor.inputs.tasks import Task


def check_readable(samples: Samples, scan: Scan) -> None:
    """The script opens plain files with Pillow alone."""
    first = samples.paths[int(np.argmax(scan.readable))]
    if not isinstance(samples.location, Path) or not (samples.location / first).is_file():
        raise AuditError(
            "A training script needs the images as local files; `audit fix` writes them out."
        )
    if (scan.facts["format"] == "DCM").any():
        raise AuditError("The training script cannot open DICOM files; export them as PNG first.")
    odd = scan.facts["format"] == "HEIC"
    if odd.any():
        raise AuditError(
            f"A plain loader would misread {wording.count(odd.sum(), 'HEIC image')}, such as "
            f"{samples.paths[int(np.argmax(odd))]}; convert them with `audit fix` first."
        )


def render(
    settings: Settings, task: Task, data: str, mark: str = "", ranges: Ranges | None = None
) -> str:
    weights, arguments = settings.weights, {**settings.weights.arguments}
    if weights.config.get("fixed_input_size"):
        arguments["img_size"] = settings.size[0]
    if not (
        on_hub := weights.name in timm.list_pretrained() and "models--timm--" in str(weights.file)
    ):
        arguments["pretrained_cfg_overlay"] = {
            "file": str(weights.file.absolute()),
            "custom_load": False,
        }
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["literal"] = ascii  # Users' text reaches the code only as a literal.
    template = environment.from_string(Path(__file__).with_name("train.py.jinja").read_text())
    return template.render(
        s=settings,
        task=task,
        data=data,
        ranges=ranges,
        split_file=f"split{mark}.json",
        checkpoint=f"best{mark}.pt",
        backbone=weights.name if on_hub else weights.architecture,
        arguments="".join(
            f", {name}={value!a}" for name, value in arguments.items() if name.isidentifier()
        ),
        ratio=tuple(round(settings.aspect * factor, 2) for factor in (3 / 4, 4 / 3)),
    )


def write(settings: Settings, split: Split, scan: Scan, folder: Path) -> Path:
    samples = scan.samples
    assert isinstance(samples.location, Path)
    marks = ("" if number == 1 else f"-{number}" for number in itertools.count(1))
    patterns = ("train{}.py", "split{}.json", "best{}.pt")
    mark = next(
        m for m in marks if not any(os.path.lexists(folder / p.format(m)) for p in patterns)
    )
    target = split.target

    def label(row: int) -> int | list[int]:
        own = target.task.indices(target.labels[row])
        return own[0] if target.task.exclusive else own

    rows = {
        name: [[samples.paths[row], label(row)] for row in own] for name, own in split.rows.items()
    }
    data = os.path.relpath(samples.location.resolve(), folder.resolve())
    texts = {
        f"split{mark}.json": json.dumps(
            {"version": SPLIT_VERSION, "classes": target.classes, **rows}
        ),
        f"train{mark}.py": render(settings, target.task, data, mark, scan.ranges),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            with (folder / name).open("x") as file:
                file.write(text)
    except OSError as error:
        raise AuditError(
            f"Cannot write to {folder} ({wording.first_line(error)}); give another --out."
        ) from None
    return folder / f"train{mark}.py"
