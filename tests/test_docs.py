"""Runs the manual.

Each ```sh and ```python block of a page runs in order, in a small project of that page's own, and
each ```toml block is loaded as a configuration. Indented blocks (installing, make, benchmarks) and
blocks in other languages, such as ```yaml, are not run.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from auditor import cli
from auditor.config import Config
from fixtures import models

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# The checks have their own tests. These are the slowest, and here only the commands are on trial.
PYPROJECT = """\
[tool.auditor]
transform = "train:val_transform"
ignore = [
    "deployment/robustness", "data/baseline", "data/embedding-map", "data/shortcuts",
    "model/forgetting", "setup/overfit-batch",
]
"""
TRAIN = """\
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

val_transform = T.Compose(
    [T.Resize((64, 64)), T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


def build(data):
    torch.manual_seed(0)
    train, val = (ImageFolder(f"{data}/{split}", val_transform) for split in ("train", "val"))
    model = nn.Sequential(
        nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten(),
        nn.Linear(64, len(train.classes)),
    )
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    return model, DataLoader(train, 16, shuffle=True), DataLoader(val, 16), optimizer


def main(data):
    model, train_loader, val_loader, optimizer = build(data)
    for _ in range(2):
        model.train()
        for images, labels in train_loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            for images, labels in val_loader:
                nn.functional.cross_entropy(model(images), labels)


if __name__ == "__main__":
    main(sys.argv[1])
"""


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


@pytest.fixture
def project(page, healthy, tmp_path, monkeypatch):
    """The files that the manual takes for granted."""
    shutil.copytree(healthy, tmp_path / "data")
    shutil.copytree(healthy / "test", tmp_path / "production")
    for path in (
        (tmp_path / "data").glob("train/*/*0.jpg") if "incoming/" in page.read_text("utf-8") else ()
    ):
        (folder := tmp_path / "incoming" / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "pyproject.toml").write_text(PYPROJECT)
    if any("best.pt" in text for language, text in blocks(page) if language != "toml"):
        torch.save(models.fine_tuned(healthy).state_dict(), tmp_path / "best.pt")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("train", "tune"):
        sys.modules.pop(name, None)


def run_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["audit", *words]:
                stated = re.search(r"# exits with (\d)", line)
                assert cli.main(words) in ([int(stated[1])] if stated else [0, 1]), line
            case ["python", *words]:
                subprocess.run([sys.executable, *words], check=True)
            case ["pytest", *words]:
                process = subprocess.run([sys.executable, "-m", "pytest", *words], check=False)
                assert process.returncode == 0, line
            case [_, *_]:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, project):
    names = {}
    for language, text in blocks(page):
        if language == "sh":
            run_shell(text)
        elif language == "toml":
            folder = project / "configured"
            folder.mkdir(exist_ok=True)
            (folder / "pyproject.toml").write_text(text, "utf-8")
            assert Config.load({}, folder) != Config(), text
        elif saved_as := re.match(r"# (\w+\.py)\n", text):  # For a later command to find.
            (project / saved_as[1]).write_text(text, "utf-8")
        else:
            exec(compile(text, page.name, "exec"), names)


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, f"{path.name} is out of date: run `make docs`."


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
