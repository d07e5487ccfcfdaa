"""A quick part of the zoo, in this process to spare the imports. benchmarks/scripts.py runs it
all."""

import runpy
import sys
from contextlib import suppress

import pytest

from auditor.config import Config
from auditor.evidence.recording.conclusions import conclude
from auditor.evidence.recording.shortened import Shortened
from auditor.runner import run
from fixtures.zoo import BUGS, HEALTHY, verdict

QUICK_BUGS = """validation-not-normalized bgr random-validation subset-loses-augmentation
shifted-class-indices no-shuffle softmax-twice thousand-way-head head-swapped-late detached-branch
no-zero-grad no-return-to-train nothing-loaded zero-initialization rate-too-high one-cycle-per-epoch
reshape-mixes-batch nan-inputs"""
QUICK_HEALTHY = "from-scratch lightning accumulation normalization-in-model multi-head"


class Enough(BaseException):
    pass


def stop():
    raise Enough


@pytest.mark.parametrize("name", [*QUICK_BUGS.split(), *QUICK_HEALTHY.split()])
def test_the_right_check_speaks_and_no_other_fails(name, tmp_path, monkeypatch):
    case = {**BUGS, **HEALTHY}[name]
    script, data = case.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), str(data)])
    with Shortened(stop) as recorder, suppress(Enough):
        runpy.run_path(str(script), run_name="__main__")
    found = verdict(case, run(None, Config(), recorded=conclude(recorder)).to_dict())
    assert found.ok, found.messages
    assert case.checks or not found.warned, found.messages
