"""Notebooks, scripts for CUDA or torchrun, and the data as a script splits it."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
import torch

import auditor
from auditor.cli import main
from fixtures import datasets
from fixtures.zoo import BUGS, HEALTHY

IMPORTS = "import os, torch\nfrom torch import nn\ntorch.manual_seed(0)\n"
BUILD = """data = torch.utils.data.TensorDataset(torch.randn(80, 3, 8, 8), torch.arange(80) % 2)
train_set, val_set = torch.utils.data.random_split(data, [48, 32])
train = torch.utils.data.DataLoader(train_set, 8, shuffle=True)
val = torch.utils.data.DataLoader(val_set, 8)
model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 2))
"""
TRAIN = """optimizer = torch.optim.SGD(model.parameters(), 0.01)
for epoch in range(3):
    model.train()
    for images, labels in train:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        guesses = torch.cat([model(images).argmax(1) for images, _ in val])
"""


def findings(*words, status):
    assert main(["script", "--out", "out", *words]) == status
    with open("out/report.json") as file:  # noqa: PTH123
        checks = json.load(file)["checks"]
    return {f"{c['id']}:{one['kind']}": one for c in checks for one in c["findings"]}


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_notebook_runs_with_its_magics_and_findings_cite_its_cells(tmp_path):
    code = [
        "!pip install no-such-package\n%matplotlib inline\n%env SIZE=8\n!touch made\n" + IMPORTS,
        "from tqdm.notebook import tqdm\nassert os.environ['SIZE'] == '8'\ndisplay(1)\n" + BUILD,
        "from google.colab import drive\ndrive.mount('/content/drive')",
        "import cv2\ncv2.imshow('look', None)\ncv2.waitKey(0)",
        "import matplotlib.pyplot as plt\nplt.subplot(5 / 2, 2, 1)",
        "%%time\n"
        + TRAIN.replace("optimizer.zero_grad()", "pass").replace("in train", "in tqdm(train)"),
    ]
    cells = [{"cell_type": "markdown", "source": "# Title"}]
    cells += [{"cell_type": "code", "source": text.splitlines(True)} for text in code]
    (tmp_path / "train.ipynb").write_text(json.dumps({"cells": cells}))
    found = findings("train.ipynb", status=1)
    assert "(train.ipynb, cell 7, line 7)" in found["setup/stale-gradients:stale"]["message"]
    assert "ValueError" in found["setup/runs-through:cell-crash"]["message"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "train.ipynb"]


def test_a_broken_notebook_is_named(tmp_path, capfd):
    (tmp_path / "train.ipynb").write_text("{")
    assert main(["script", "train.ipynb"]) == 2
    assert "Cannot read the notebook train.ipynb" in capfd.readouterr().err


@pytest.mark.skipif(torch.cuda.is_available(), reason="It would get the real GPU.")
def test_a_script_for_torchrun_and_cuda_runs_as_one_process_on_the_cpu(tmp_path):
    launch = """rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
torch.distributed.init_process_group("nccl")
model = nn.SyncBatchNorm.convert_sync_batchnorm(model).to(rank)
model = nn.parallel.DistributedDataParallel(model, device_ids=[rank])
torch.distributed.all_reduce(torch.zeros(1, device="cuda:0"))
sampler = torch.utils.data.DistributedSampler(train_set)
train = torch.utils.data.DataLoader(train_set, 8, sampler=sampler)
"""
    loop = TRAIN.replace("(images), labels", "(images.cuda()), labels.to('cuda')")
    (tmp_path / "train.py").write_text(IMPORTS + BUILD + launch + loop)
    found = findings("train.py", status=0)
    assert "as one process and on the CPU" in found["setup/runs-through:adapted"]["message"]
    assert found["setup/shuffling:set-epoch"]["status"] == "warned"


def test_a_metric_that_needs_the_whole_validation_hides_no_later_bug(tmp_path):
    loop = (
        "model.train()\n"
        + TRAIN.replace("    model.train()\n", "")
        + "    assert len(guesses) == 32\n"
    )
    (tmp_path / "train.py").write_text(IMPORTS + BUILD + loop)
    found = findings("train.py", status=1)
    assert "setup/train-eval-mode:no-return" in found
    assert "setup/runs-through:crash" not in found


def test_from_a_terminal_the_script_has_one_of_that_size(tmp_path):
    import termios

    (tmp_path / "train.py").write_text("import os\nraise SystemExit(f'{os.get_terminal_size(0)}')")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (30, 99))
    command = [sys.executable, "-m", "auditor", "script", "train.py"]
    done = subprocess.run(command, stdin=theirs, capture_output=True, text=True, check=False)
    os.close(ours), os.close(theirs)
    assert "columns=99" in done.stderr


def test_with_data_audits_the_split_that_the_script_makes(tmp_path):
    script, data = BUGS["own-datasets-overlap"].write(tmp_path)
    select = "--select=setup/split-overlap,data/split-leakage"
    found = findings("--with-data", select, str(script), str(data), status=1)
    assert "24 of the 24" in found["setup/split-overlap:shared"]["message"]
    assert any(
        "24 of 24" in one["message"] for key, one in found.items() if key.startswith("data/")
    )


UNPACKING = """import pathlib, zipfile, torch
from torch import nn


class Own(torch.utils.data.Dataset):
    def __init__(self):
        self.files = sorted(pathlib.Path("unpacked").glob("*"))

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return torch.randn(3, 8, 8), int(self.files[index].read_text())


def setup():
    import auditor

    zipfile.ZipFile("data.zip").extractall("unpacked")
    loader = torch.utils.data.DataLoader(Own(), 8, num_workers=1, multiprocessing_context="spawn")
    model = nn.Sequential(nn.Flatten(), nn.Linear(192, 2))
    return auditor.Setup(model, loader, optimizer=torch.optim.SGD(model.parameters(), 0.01))
"""


@pytest.mark.parametrize("module", ["spawning", "spawning.py"])
def test_spawned_workers_of_a_setup_read_what_it_unpacked(tmp_path, module):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for number in range(32):
            archive.writestr(str(number), str(number % 2))
    (tmp_path / "spawning.py").write_text(UNPACKING)
    report = auditor.audit(setup=f"{module}:setup", select=["setup/runs-through"])
    assert report["setup/runs-through"].metrics["steps"] == 4
    assert not (tmp_path / "unpacked").exists()


LONG = IMPORTS + BUILD + TRAIN.replace("range(3)", "range(500)")


def test_the_code_after_a_long_training_is_reached_through_its_launcher(tmp_path):
    (tmp_path / "train.py").write_text(LONG + "torch.save(modle, 'last.pt')")
    found = findings("accelerate", "launch", "--num_processes", "2", "train.py", status=0)
    assert "'modle' is not defined" in found["setup/runs-through:late-crash"]["message"]


def test_an_error_for_the_skipped_epochs_is_not_the_scripts(tmp_path):
    (tmp_path / "train.py").write_text(LONG + "assert epoch == 499")
    assert not [key for key in findings("train.py", status=0) if "crash" in key]


def test_with_real_writes_a_barely_trained_model_is_not_saved(tmp_path):
    (tmp_path / "train.py").write_text(LONG + "torch.save(model, 'final.pt')")
    findings("--allow", "writes", "train.py", status=0)
    assert not (tmp_path / "final.pt").exists()


def verdict():
    return auditor.load("out").verdict


def test_a_script_that_was_stopped_before_its_end_is_not_called_safe(tmp_path):
    (tmp_path / "train.py").write_text(LONG.replace("for epoch in range(500)", "while True"))
    findings("train.py", status=0)
    assert verdict().startswith("No failure found")
    assert all(gap in verdict() for gap in ("the end of the script", "labels", "metrics"))


def test_hugging_faces_trainer_is_stopped_early_and_followed_to_the_end(tmp_path):
    script, data = HEALTHY["hub-trainer"].write(tmp_path)
    found = findings(str(script), str(data), status=0)
    assert "warned" not in [one["status"] for one in found.values()]
    assert "validation" not in verdict() and "the end" not in verdict()


FASTAI = """import sys
from fastai.vision.all import *

set_seed(0)
options = dict(valid="val", item_tfms=Resize(32), bs=8, num_workers=0)
loaders = ImageDataLoaders.from_folder(sys.argv[1], **options)
model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3600, 9))
Learner(loaders, model, metrics=accuracy).fit_one_cycle(50, 1e-3)
"""


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="fastai imports TorchScript")
def test_fastais_loaders_and_optimizer_are_seen(tmp_path):
    data = datasets.healthy(tmp_path / "data", {"train": 32, "val": 8})
    (tmp_path / "train.py").write_text(FASTAI)
    found = findings("train.py", str(data), status=1)
    (failure,) = (key for key, one in found.items() if one["status"] == "failed")
    assert failure.startswith("setup/head-size") and "(train.py:7)" in found[failure]["message"]
    assert auditor.load("out")["setup/runs-through"].metrics["steps"] >= 4
