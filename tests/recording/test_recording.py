"""What the recorder saw is the user's, and a check passes only on what was seen."""

import logging
import time
from contextlib import suppress

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

import auditor
from auditor.config import Config
from auditor.recording.conclusions import conclude
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.hooks.shortened import Shortened
from auditor.report.text import verdict
from auditor.runner import run
from fixtures.audits import kinds, run_check

PLAIN = nn.CrossEntropyLoss()


def net(outputs=2, *last):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.Dropout(0.1), nn.Flatten(), nn.Linear(16, outputs)
    return nn.Sequential(*layers, *last)


def data(labels=None, **more):
    labels = torch.arange(48) % 2 if labels is None else labels
    dataset = TensorDataset(torch.randn(len(labels), 3, 4, 4), labels)
    vars(dataset).update(more)
    return dataset


def train(model, loss=PLAIN, loader=None, epochs=2, step_every=1, schedule=None):
    loader = DataLoader(data(), 8, shuffle=True) if loader is None else loader
    optimizer, val, losses = torch.optim.SGD(model.parameters(), 0.05), data(), []
    schedule = schedule and schedule(optimizer)
    for _ in range(epochs):
        model.train()
        for n, (images, labels) in enumerate(loader, 1):
            losses.append(loss(model(images), labels))
            losses[-1].backward()
            if n % step_every == 0:
                optimizer.step()
                optimizer.zero_grad()
        model.eval()
        with torch.no_grad():
            for images, labels in DataLoader(val, 16):
                loss(model(images), labels)
    return [one.item() for one in losses]


def watched(*arguments, **options):
    with auditor.watch() as watch:
        train(*arguments, **options)
    return watch.report


class Enough(BaseException):
    pass


def shortened(*arguments, **options):
    def stop():
        raise Enough

    with Shortened(stop) as recorder, suppress(Enough):
        train(*arguments, **options)
    return run(None, Config(), recorded=conclude(recorder))


class Subclass(torch.Tensor):
    """As fastai's tensors are."""


def logged_too(logits, labels):
    F.cross_entropy(logits.detach().softmax(1), labels)
    return F.cross_entropy(logits, labels)


@pytest.mark.parametrize(
    ("last", "loss"),
    [
        ([nn.Softmax(1)], lambda p, y: F.nll_loss(p.log(), y)),
        ([], lambda x, y: F.cross_entropy(x.as_subclass(Subclass), y)),
        ([], logged_too),
    ],
)
def test_only_the_loss_that_trains_is_recorded(last, loss):
    with Recorder() as recorder:
        losses = train(net(2, *last), loss)
    evidence = conclude(recorder, complete=True)
    assert len(evidence["loop"].losses) == 1
    assert evidence["loop"].updates.losses == pytest.approx(losses)
    assert run(None, Config(), recorded=evidence)["setup/loss-input"].status == "passed"
    if loss is not logged_too:
        assert evidence["fit"].curves["train"][0].loss == pytest.approx(sum(losses[:6]) / 6)


def mixed(logits, labels):
    return (F.cross_entropy(logits, labels) + F.cross_entropy(logits, labels.flip(0))) / 2


@pytest.mark.parametrize(
    ("outputs", "loss", "more", "status"),
    [
        (7, mixed, {"classes": ["a", "b"]}, "failed"),
        (7, PLAIN, {}, "warned"),
    ],
)
def test_a_head_is_held_against_the_classes(outputs, loss, more, status):
    loader = DataLoader(data(**more), 8, shuffle=True)
    assert watched(net(outputs), loss, loader)["setup/head-size"].status == status


class Secretive(nn.Linear):
    """Trains well, but raises when the recorder lists its layers."""

    def modules(self):
        raise KeyError("ours")

    def forward(self, images):
        return super().forward(images.flatten(1))


def test_an_error_in_a_hook_ends_no_training_and_is_ours():
    torch.manual_seed(0)
    alone = train(Secretive(48, 2))
    torch.manual_seed(0)
    with auditor.watch() as watch:
        assert train(Secretive(48, 2)) == alone
    assert {check.status for check in watch.report.checks} == {"crashed"}
    assert watch.report.exit_status == 3


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="torch 2.16 has no TorchScript")
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_loss_can_be_scripted_and_can_ignore_a_label():
    loader = DataLoader(data(torch.tensor([0, 1, 255] * 16)), 12, shuffle=True)
    with auditor.watch() as watch:
        torch.jit.script(loss := nn.CrossEntropyLoss(ignore_index=255))
        train(net(), loss, loader)
    assert watch.report["setup/head-size"].status == "passed"


def test_a_watched_training_that_raised_did_not_run_through():
    with pytest.raises(ZeroDivisionError), auditor.watch() as watch:
        train(net())
        raise ZeroDivisionError
    assert watch.report["setup/runs-through"].status == "failed"


def test_no_step_is_no_all_clear():
    with auditor.watch() as watch:
        model = net()
        for images, labels in DataLoader(data(), 8, shuffle=True):
            F.cross_entropy(model(images), labels).backward()
    assert verdict(watch.report).startswith("No failure found; not checked")
    for name in ("setup/runs-through", "setup/stale-gradients", "model/fit"):
        assert watch.report[name].status == "skipped"


def test_long_accumulation_is_not_taken_for_a_missing_step():
    loader = DataLoader(data(torch.arange(400) % 2), 2, shuffle=True)
    report = shortened(net(), loader=loader, step_every=100)
    assert report["setup/optimizer-coverage"].status == "skipped"


def test_what_had_nothing_to_compare_is_skipped_and_named():
    class Own(torch.utils.data.Sampler):
        def __iter__(self):
            return iter(range(48))

    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau
    report = watched(net(), loader=DataLoader(data(), 8, sampler=Own()), epochs=1, schedule=plateau)
    for name in ("shuffling", "train-eval-mode", "preprocessing"):
        assert report[f"setup/{name}"].status == "skipped"
        assert name.replace("-", " ") in report.unchecked
    assert "the learning-rate schedule" in report.unchecked
    assert not report["setup/freezing"].unchecked


def test_data_without_a_transform_has_no_preprocessing_to_pass(healthy):
    result = run_check("setup/preprocessing", healthy)
    assert (result.status, result.unchecked) == ("skipped", [])


@pytest.mark.parametrize(("others", "status"), [(100, "failed"), (1, "warned")])
def test_one_class_at_the_start_fails_only_if_that_is_no_chance(others, status):
    loader = DataLoader(data(torch.tensor([0] * 100 + [1] * others)), 8)
    assert kinds(shortened(net(), loader=loader)["setup/shuffling"]) == {"sorted": status}


def test_dropout_that_ignores_the_mode_does_not_pass():
    class Always(nn.Module):
        def forward(self, logits):
            return F.dropout(logits, 0.5)

    assert kinds(watched(net(2, Always()))["setup/train-eval-mode"]) == {"random": "failed"}


def test_workers_that_are_ahead_do_not_hide_a_slow_dataset():
    class Slow(TensorDataset):
        def __getitem__(self, index):
            time.sleep(0.01)
            return super().__getitem__(index)

    def late(logits, labels):  # Long enough for the workers to fill their queue.
        time.sleep(pauses.pop() if pauses else 0)
        return F.cross_entropy(logits, labels)

    pauses = [0.5]
    workers = {"num_workers": 2, "prefetch_factor": 4, "multiprocessing_context": "fork"}
    loader = DataLoader(Slow(*data().tensors), 8, shuffle=True, **workers)
    assert kinds(shortened(net(), late, loader, epochs=1)["setup/input-pipeline"])


@pytest.mark.parametrize("trains_on", [False, True])
def test_an_error_that_ends_the_training_is_told_though_the_code_catches_it(trains_on):
    with auditor.watch(select="setup/runs-through") as watched:
        try:
            train(model := net())
            raise IndexError("invalid index of a 0-dim tensor")
        except IndexError:
            logging.getLogger("training").exception("It failed.")
        if trains_on:
            train(model)
    assert kinds(watched.report.checks[0]) == ({} if trains_on else {"crash": "warned"})


def test_a_finished_training_is_not_told_to_train():
    report = watched(net())
    assert report.run.trained
    assert "to train" not in verdict(report)


def test_the_curves_of_a_watched_training_come_before_its_findings(tmp_path):
    with auditor.watch() as watch:
        train(net())
    page = watch.report.save(tmp_path / "report").read_text()
    assert page.index('id="measured-model/fit"') < page.index('class="overview-columns"')
    assert page.count('id="measured-model/fit"') == 1
