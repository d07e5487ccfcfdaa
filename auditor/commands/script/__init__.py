"""`audit script`: runs the user's training script in a guarded child, and audits what it showed."""

import math
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor import registry, wording
from auditor.commands.script.host import NEEDS_CUDA, NEEDS_LAUNCHER, Attempt, Ending
from auditor.commands.script.notebook import read_cells
from auditor.config import Config
from auditor.errors import AuditError
from auditor.evidence.setup.loop import CUT_SHORT, Loop
from auditor.guard import child
from auditor.inputs.spelling import split_named
from auditor.progress import Progress
from auditor.report import Report, output_folder
from auditor.runner import run

HOST = "auditor.commands.script.host:run"
LAUNCHERS = ("torchrun", "accelerate", "python", "python3")  # One process needs none.
SECONDS = {"validation": 90, "epochs": 30}  # The most that whole ones may take, to settle a crash.


def audit_script(
    command: Sequence[str],
    is_module: bool,
    config: Config,
    progress: Progress,
    with_data: bool = False,
) -> Report:
    if not is_module and not Path(command[0]).is_file() and command[0] in LAUNCHERS:
        starts = [n for n, word in enumerate(command) if word.endswith(".py")]
        command = command[starts[0] :] if starts else command
    if not is_module and not Path(command[0]).is_file():
        raise AuditError(f"{command[0]} does not exist; give the training script, or -m MODULE.")
    if command[0].endswith(".ipynb"):
        read_cells(command[0])
    registry.selected(config.select, config.ignore, config.checks)
    if config.out:
        output_folder.prepare(config.out)
    progress.say(
        f"Running {command[0]} with short epochs, so ignore the scores that it prints. What it "
        "writes goes to a scratch folder."
    )
    answer = _answer(command, is_module, config, progress, with_data)
    ending: Ending = answer.value or Ending()
    crash, evidence = ending.crash, ending.evidence
    if crash:
        print(crash, file=sys.stderr)
    if answer.refused and (crash or answer.problem):
        raise AuditError(answer.refusal(command[0]))
    if answer.problem:
        early = (
            f"{command[0]} stopped before it trained ({wording.error_line(crash)}); fix that first."
        )
        raise AuditError(early if crash else answer.problem)
    if answer.refused:
        progress.say(answer.refusal(command[0]))
    if kept := [os.path.relpath(path) for path in answer.redirected if os.path.lexists(path)]:
        progress.say(f"Left as they were: {wording.listing(kept)}.")
    if with_data:
        return run(_as_frames(ending), config, progress, evidence)
    report = run(None, config, progress, evidence, name=Path(command[0]).name)
    phases = evidence["loop"].phases if isinstance(evidence["loop"], Loop) else {}
    folders = [Path(phase.folder) for phase in phases.values() if phase.folder]
    if folders and folders[0].exists():  # The script may have made it, in scratch.
        data = folders[0].parent if split_named(folders[0].name) else folders[0]
        progress.say(
            f"To audit its data too, give --with-data, or run: audit {shlex.quote(str(data))}"
        )
    return report


def _answer(
    command: Sequence[str], is_module: bool, config: Config, progress: Progress, with_data: bool
) -> child.Answer:
    """A crash that may be our doing is settled by another run."""

    def call(attempt: Attempt) -> child.Answer:
        return child.call(command[0], HOST, command, is_module, attempt, allow=config.allow)

    if config.allow:  # What is allowed must not happen twice, or with a barely trained model.
        return call(
            Attempt(cuda_on_cpu=_asks_for_cuda(command[0]), with_data=with_data, to_the_end=False)
        )
    answer = call(attempt := Attempt(with_data=with_data))
    while answer.value and answer.value.crash and not answer.refused:
        error = wording.error_line(answer.value.crash)
        if not attempt.launched and NEEDS_LAUNCHER.search(error):
            progress.say("It needs a launcher such as torchrun. Trying it as the only process.")
            answer = call(attempt := replace(attempt, launched=True))
        elif not (attempt.cuda_on_cpu or answer.value.has_gpu) and NEEDS_CUDA.search(
            answer.value.crash
        ):
            progress.say("It needs CUDA, which this machine lacks. Trying it on the CPU.")
            answer = call(attempt := replace(attempt, cuda_on_cpu=True))
        elif whole := _next_uncut(answer.value, attempt):
            progress.say(
                f"It stopped with an error, perhaps for the short epochs. Trying whole {whole}."
            )
            again = call(attempt := replace(attempt, whole=whole))
            answer = again if again.value and not again.value.gave_up else answer
        else:
            break
    return answer


def _asks_for_cuda(script: str) -> bool:
    source = Path(script).read_bytes() if Path(script).is_file() else b""
    return b"cuda" in source and b"is_available" not in source


def _next_uncut(ending: Ending, attempt: Attempt) -> str:
    """What to run whole, if that would show soon whether cutting it caused the crash."""
    loop = ending.evidence.get("loop")
    if not isinstance(loop, Loop) or loop.doubt != CUT_SHORT or attempt.whole == "epochs":
        return ""
    val = loop.phases.get("validation")
    if val and val.cut and not attempt.whole:
        whole, phases = "validation", [val]
    else:
        whole, phases = "epochs", list(loop.phases.values())
    pace = max((phase.wait + phase.work for phase in phases), default=0)
    return whole if 0 < pace * sum(p.batches or math.inf for p in phases) < SECONDS[whole] else ""


def _as_frames(ending: Ending) -> dict[str, Any]:
    import pandas as pd

    files = [file for rows in ending.data.values() for file, _ in rows]
    if not files or not all(map(os.path.isfile, files)):
        raise AuditError(
            "--with-data needs loaders that read image files which are there before the script "
            "runs; audit the data with `audit DATA` instead."
        )
    return {
        split: pd.DataFrame(rows, columns=["file", "label"]) for split, rows in ending.data.items()
    }
