"""`audit script`: runs the user's training script in a guarded child, and audits what it showed."""

import os
import pickle
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from auditor import catalog, words
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.names import split_named
from auditor.progress import Progress
from auditor.render import output_folder
from auditor.report import Report
from auditor.runner import run


def audit_script(
    command: Sequence[str], is_module: bool, config: Config, progress: Progress
) -> Report:
    if not is_module and not Path(command[0]).is_file():
        raise AuditError(f"{command[0]} does not exist; give the training script, or -m MODULE.")
    if command[0].endswith(".ipynb"):
        raise AuditError("That is a notebook; put `with auditor.watch():` around its training.")
    catalog.selected(config.select, config.ignore)
    if config.out:
        output_folder.prepare(config.out)
    progress.say(
        f"Running {command[0]} with short epochs. What it writes goes to a scratch folder."
    )
    answer = _in_child(command, is_module)
    if "bug" in answer:
        raise RuntimeError(f"The recording could not be read:\n{answer['bug']}")
    if crash := answer["crash"]:
        print(crash, file=sys.stderr)
    if "refusal" in answer:
        ending = f"{command[0]} stopped before it trained ({_last_line(crash)}); mend that first."
        raise AuditError(ending if crash else answer["refusal"])
    if not answer["backstop"]:
        progress.say("This system has no Landlock, so writes by other programs were not guarded.")
    if kept := [os.path.relpath(path) for path in answer["redirected"]]:
        progress.say(f"Left as they were: {words.listing(kept)}.")
    report = run(None, config, progress, answer["evidence"], name=Path(command[0]).name)
    folders = [Path(p.folder) for p in answer["evidence"]["loop"].phases.values() if p.folder]
    if folders:
        data = folders[0].parent if split_named(folders[0].name) else folders[0]
        progress.say(f"To audit its data too, run: audit {shlex.quote(str(data))}")
    return report


def _last_line(crash: str) -> str:
    return crash.strip().rpartition("\n")[2]


def _in_child(command: Sequence[str], is_module: bool) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory(prefix="audit-", ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as channel,
    ):
        host = [sys.executable, "-P", "-m", "auditor.script_host", scratch, str(channel.fileno())]
        child = subprocess.Popen(
            [*host, "module" if is_module else "file", *command],
            stdin=subprocess.DEVNULL,
            stdout=2,  # Standard output is the verdict's.
            pass_fds=[channel.fileno()],
            process_group=0,
        )
        try:
            status = child.wait()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)  # Its loader's workers too.
        channel.seek(0)
        if not (content := channel.read()):
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise AuditError(f"{command[0]} ended abruptly, with {how}; check that it runs alone.")
    # From our own child, through a file that has no name.
    return dict(pickle.loads(content))
