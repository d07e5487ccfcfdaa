"""`--transform`, `--model` and `--setup` name objects in scripts that may do anything on import."""

import random
import sys

import pytest
import torch
from PIL import Image

import auditor
from auditor.errors import AuditError
from auditor.inputs.user_code import load_object
from fixtures.guarded import state, store

HELPERS = """
import shutil
shutil.rmtree("runs")
SCALE = 2
def scaled(image):
    return [SCALE * side for side in image.size]
"""
SCRIPT = """
import torch, auditor, script_helpers
from torch import nn
open("log.txt", "w").close()
val_transform = lambda image: script_helpers.scaled(image)
model = nn.Sequential(nn.Flatten(), nn.Linear(48, 2), nn.Softmax(1))
data = torch.utils.data.TensorDataset(torch.randn(16, 3, 4, 4), torch.arange(16) % 2)
setup = auditor.Setup(model, torch.utils.data.DataLoader(data, 8))
changed = [1]

def main():
    try:
        while True:
            nn.functional.cross_entropy(model(data[:][0]), data[:][1]).backward()
    finally:
        torch.save(model.state_dict(), "best.pt")

main()
changed.append(2)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    files = {"best.pt": "mine", "log.txt": "mine", "runs/old": "mine", "unguarded.py": SCRIPT}
    files |= {"script_helpers.py": HELPERS, "harmless.py": "import random\nsize = random.random()"}
    files["uploads.py"] = (
        "import os, urllib.request as r\nr.urlopen(os.environ['STORE'], b'junk')\nsize = 1"
    )
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    before = state(tmp_path), random.getstate(), torch.get_rng_state().tolist()
    yield
    assert (state(tmp_path), random.getstate(), torch.get_rng_state().tolist()) == before


def test_a_script_without_a_main_guard_gives_its_transform(project):
    assert load_object("unguarded:val_transform", "--transform")(Image.new("RGB", (3, 4))) == [6, 8]
    assert not {"unguarded", "script_helpers"} & sys.modules.keys()


def test_its_setup_is_audited(project):
    assert auditor.audit(setup="unguarded.py:setup")["setup/loss-input"].status == "failed"


def test_its_untrained_model_is_not_scored(project, healthy):
    with pytest.raises(AuditError, match=r"trains a model when it is imported.*--checkpoint"):
        auditor.audit(healthy, model="unguarded:model", select="model/performance")


def test_an_object_that_is_finished_after_the_training_is_refused(project):
    with pytest.raises(AuditError, match=r"\(line 18\), before unguarded.py:changed is complete"):
        load_object("unguarded.py:changed", "--transform")


def test_an_import_reaches_no_server(project, monkeypatch):
    with store() as (url, seen), pytest.raises(AuditError, match=r"would send a POST.*__main__"):
        monkeypatch.setenv("STORE", url)
        load_object("uploads:size", "--transform")
    assert not seen


def test_a_harmless_module_is_simply_imported(project):
    assert load_object("harmless:size", "--transform") == sys.modules.pop("harmless").size
