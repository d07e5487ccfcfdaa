"""What Label Studio, CVAT and FiftyOne import. Each writer returns the steps to take there."""

import json
import shlex
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from PIL import Image

from auditor.inputs.tables.path_labels import DROP, KEEP, NO_CLASS
from auditor.report.text import one_line
from auditor.results import TargetSummary


@dataclass
class Task:
    path: str
    digest: str
    labels: list[str]
    reason: str
    is_prediction: bool  # The labels are a model's, and must not come back as a person's.
    file: str = ""  # Its name among the copies.


def _choices(target: TargetSummary) -> list[str]:
    return [*map(one_line, target.classes), *[NO_CLASS] * target.multilabel, DROP]


def _xml(root: Element) -> bytes:
    indent(root)
    return bytes(tostring(root, "utf-8")) + b"\n"


def _json(content: object) -> bytes:
    return json.dumps(content, indent=1).encode()


def label_studio(tasks: Sequence[Task], target: TargetSummary, draft: Path, out: Path) -> list[str]:
    view = Element("View")
    SubElement(view, "Text", name="about", value="$about")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    choices = SubElement(
        view,
        "Choices",
        name="label",
        toName="image",
        choice="multiple" if target.multilabel else "single",
    )
    for name in _choices(target):
        # It would take $ for a field of the task; the alias is what it exports.
        SubElement(
            choices,
            "Choice",
            {"value": name.replace("$", "\uff04"), "alias": name}
            if "$" in name
            else {"value": name},
        )
    (draft / "config.xml").write_bytes(_xml(view))

    def described(task: Task) -> dict:
        result = {
            "from_name": "label",
            "to_name": "image",
            "type": "choices",
            "value": {"choices": list(map(one_line, task.labels))},
        }
        return {
            "data": {
                "image": f"/data/local-files/?d=images/{task.file}",
                "about": one_line(f"{task.path}: {task.reason}"),
            },
            "predictions": [{"model_version": "vision-auditor", "result": [result]}]
            * bool(task.labels),
        }

    (draft / "tasks.json").write_bytes(_json(list(map(described, tasks))))
    return [
        "1. LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true "
        f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={shlex.quote(str(out))} label-studio",
        f"2. Make a project with config.xml as its interface, add {out / 'images'} as a local "
        "storage without syncing it, and import tasks.json.",
        "3. Label the images, and export as JSON.",
    ]


def cvat(tasks: Sequence[Task], target: TargetSummary, draft: Path, out: Path) -> list[str]:
    """The ids follow the names' order, since CVAT goes by the id where a name does not match."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in (*_choices(target), *[KEEP] * (not tasks[0].is_prediction)):
        label = SubElement(labels, "label")
        for key, value in (("name", name), ("type", "tag"), ("attributes", "")):
            SubElement(label, key).text = value
    with zipfile.ZipFile(draft / "dataset.zip", "w") as archive:
        for number, task in enumerate(tasks):
            with Image.open(file := draft / "images" / task.file) as picture:
                size = {"width": str(picture.width), "height": str(picture.height)}
            image = SubElement(root, "image", size, id=str(number), name=task.file)
            for name in () if task.is_prediction else task.labels:
                SubElement(image, "tag", label=one_line(name), source="auto")
            archive.write(file, f"images/{task.file}")
            file.unlink()
        archive.writestr("annotations.xml", _xml(root))
    (draft / "images").rmdir()
    change = (
        "Tag the images"
        if tasks[0].is_prediction
        else f"Replace each wrong tag, or add {KEEP} or {DROP}"
    )
    return [
        f"1. Make a project without labels, and import {out / 'dataset.zip'} as a dataset in the "
        "format CVAT 1.1.",
        f"2. {change}, and export as CVAT for images 1.1.",
    ]


def fiftyone(tasks: Sequence[Task], target: TargetSummary, draft: Path, out: Path) -> list[str]:
    """Without a metadata.json, FiftyOne infers the fields."""

    def described(task: Task) -> dict:
        found = [{"_cls": "Classification", "label": one_line(name)} for name in task.labels]
        label = (
            {"_cls": "Classifications", "classifications": found}
            if target.multilabel
            else next(iter(found), None)
        )
        sample = {
            "filepath": f"images/{task.file}",
            "tags": [],
            "about": one_line(f"{task.path}: {task.reason}"),
        }
        return sample | ({"prediction" if task.is_prediction else "label": label} if label else {})

    (draft / "samples.json").write_bytes(_json({"samples": list(map(described, tasks))}))
    change = (
        "Give each sample a `label`"
        if tasks[0].is_prediction
        else "Change each wrong `label`, or tag the sample keep or drop"
    )
    return [
        f"1. dataset = fo.Dataset.from_dir({str(out)!r}, fo.types.FiftyOneDataset)",
        f"2. {change}.",
        "3. dataset.export('reviewed', dataset_type=fo.types.FiftyOneDataset, "
        "export_media=False) writes reviewed/samples.json.",
    ]


Writer = Callable[[Sequence[Task], TargetSummary, Path, Path], list[str]]
TOOLS: dict[str, Writer] = {"label-studio": label_studio, "cvat": cvat, "fiftyone": fiftyone}
