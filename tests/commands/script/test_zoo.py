"""A quick part of the zoo, in this process to spare the imports. benchmarks/scripts.py runs it
all."""

from contextlib import suppress

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from auditor.config import Config
from auditor.recording.conclusions import conclude
from auditor.recording.hooks.shortened import Shortened
from auditor.runner import run
from fixtures.zoo import BUGS, HEALTHY, verdict
from fixtures.zoo.in_process import Enough, run_here, stop

QUICK_BUGS = """validation-not-normalized random-validation shifted-class-indices no-shuffle
softmax-twice thousand-way-head head-swapped-late detached-branch no-zero-grad no-return-to-train
nothing-loaded zero-initialization rate-too-high reshape-mixes-batch nan-inputs slices-overlap
labels-apart weights-by-frequency selected-on-test best-by-reference wrong-denominator
one-worker-seed clipped-while-scaled plateau-wrong-mode too-high-after-warm-up
late-test-in-train-mode late-test-not-normalized best-not-restored folds-share-weights
sums-not-reset no-activation layers-in-a-list augmented-once functional-dropout
albumentations-in-validation"""
QUICK_HEALTHY = """from-scratch lightning accumulation normalization-in-model multi-head
unscaled-then-clipped close-normalization late-explanation best-restored adversarial
scheduler-starts-later arrow-read-back fused-optimizer"""


@pytest.mark.parametrize("name", [*QUICK_BUGS.split(), *QUICK_HEALTHY.split()])
def test_the_right_check_speaks_and_no_other_fails(name, tmp_path):
    case = {**BUGS, **HEALTHY}[name]
    found = verdict(case, run_here(case, tmp_path))
    assert found.ok, found.messages
    assert case.checks or not found.warned, found.messages


def recorded(train):
    with Shortened(stop) as recorder, suppress(Enough):
        train()
    return run(None, Config(), recorded=conclude(recorder))


def net():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.Dropout(), nn.Flatten(), nn.Linear(144, 4))


def step(model, optimizer, images, labels):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()


def test_validation_in_train_mode_is_seen_without_any_loader():
    def train():
        model, images, labels = net(), torch.randn(80, 3, 8, 8), torch.arange(80) % 4
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for _ in range(1000):
            for batch in torch.randperm(80).split(8):
                step(model, optimizer, images[batch], labels[batch])
            with torch.no_grad():
                model(images)

    report = recorded(train)
    assert report["setup/train-eval-mode"].status == "failed"
    assert report["setup/runs-through"].metrics["steps"] < 20


def test_a_cut_validation_still_holds_every_class():
    seen = set()

    def train():
        model, data = net(), TensorDataset(torch.randn(80, 3, 8, 8), torch.arange(80) // 20)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for _ in range(5):
            for batch in DataLoader(data, 8, shuffle=True):
                step(model.train(), optimizer, *batch)
            for images, labels in DataLoader(data, 8):
                model.eval()(images)
                seen.update(labels.tolist())

    assert recorded(train).exit_status == 0
    assert seen == {0, 1, 2, 3}
