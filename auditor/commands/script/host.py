"""The guarded half of `audit script`. It runs the script, and answers with what it saw."""

import linecache
import os
import re
import runpy
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from auditor.commands.script import colab
from auditor.commands.script.notebook import run_notebook
from auditor.errors import AuditError
from auditor.evidence.setup.loop import CUT_SHORT, Loop
from auditor.guard import imports
from auditor.guard.child import Child
from auditor.recording import source
from auditor.recording.hooks.patches import Patches, users_traceback

if TYPE_CHECKING:
    from auditor.recording.hooks.shortened import Shortened

LAST_SECONDS = 40  # For what comes after the training has shown enough.
NEEDS_CUDA = re.compile(r"cuda|gpu|nvidia|nccl", re.IGNORECASE)
NEEDS_LAUNCHER = re.compile(r"\b(LOCAL_RANK|RANK|WORLD_SIZE)\b|process group has not been init")


@dataclass(frozen=True)
class Attempt:
    """A script first runs with as little help as may do."""

    whole: str = ""  # What is not cut short: "validation" or "epochs".
    cuda_on_cpu: bool = False
    launched: bool = False
    with_data: bool = False
    to_the_end: bool = True  # After the training, where a script saves and uploads.


@dataclass(frozen=True)
class Ending:
    crash: str = ""  # The traceback.
    evidence: dict[str, Any] = field(default_factory=dict)
    gave_up: bool = False
    has_gpu: bool = False
    data: dict[str, list[tuple[str, Any]]] = field(
        default_factory=dict
    )  # Files and labels, by split.


def run(child: Child, command: Sequence[str], is_module: bool, attempt: Attempt) -> NoReturn:
    sys.argv = list(command)
    execution = _Execution(child, attempt)
    _adapt(attempt, execution.has_gpu, execution.recorder.adapted)
    execution.run(command[0], is_module)


def _adapt(attempt: Attempt, has_gpu: bool, adapted: set[str]) -> None:
    """Stands in for the screen, the other processes and the GPU."""
    from auditor.commands.script import cuda_on_cpu, one_process

    patches = Patches()
    for name in ("imshow", "waitKey", "namedWindow", "destroyAllWindows"):
        imports.replace(f"cv2:{name}", lambda _: lambda *_, **__: -1)
    one_process.patch(patches, adapted)
    if attempt.launched:
        one_process.as_launched()
    if attempt.cuda_on_cpu and not has_gpu:
        adapted.add("on the CPU in place of CUDA")
        cuda_on_cpu.patch(patches)


class _Execution:
    def __init__(self, child: Child, attempt: Attempt) -> None:
        import torch

        from auditor.recording.hooks.shortened import Shortened
        from auditor.recording.hooks.skipping import Skipping

        self.child, self.attempt, self.has_gpu = child, attempt, torch.cuda.is_available()
        self.recorder = (
            Skipping(self.stop, attempt.whole, self._set_alarm)
            if attempt.to_the_end
            else Shortened(self.stop, attempt.whole)
        )
        self.finished = self.has_late_error = False
        self.late_crash = self.passed_over = ""

    def run(self, script: str, is_module: bool) -> NoReturn:
        self.recorder.__enter__()
        try:
            try:
                _execute(script, is_module, self._is_forgiven)
            except SystemExit as exit:
                if exit.code:
                    raise
            self.finished = not self.has_late_error
        except (Exception, SystemExit) as error:
            if not self._is_forgiven(error):
                is_exit = isinstance(error, SystemExit)
                crash = (
                    f"The script exited with {error.args[0]!r}."
                    if is_exit
                    else users_traceback(error)
                )
                self.stop(crash, _doubt(error, self.recorder, self.child))
        self.stop()

    def stop(self, crash: str = "", doubt: str = "") -> NoReturn:
        from auditor.recording.conclusions import conclude
        from auditor.recording.splits import files_and_labels

        signal.alarm(0)
        (recorder := self.recorder).__exit__()
        crash, recorder.caught = (
            self.child.guard.as_users(text).replace(f"{Path.cwd()}/", "")
            for text in (crash, recorder.caught)
        )
        ending = Ending(crash, {}, recorder.gave_up, self.has_gpu)
        try:
            ending = replace(ending, evidence=conclude(recorder, crash, doubt, is_guarded=True))
            if isinstance(loop := ending.evidence["loop"], Loop):
                ending.evidence["loop"] = replace(
                    loop,
                    finished=self.finished,
                    late_crash=self.late_crash,
                    passed_over=self.passed_over,
                )
            self.child.finish(
                replace(ending, data=files_and_labels(recorder))
                if self.attempt.with_data
                else ending
            )
        except AuditError as error:
            self.child.finish(ending, str(error))

    def _set_alarm(self) -> None:
        signal.signal(signal.SIGALRM, lambda *_: self.stop())
        signal.alarm(LAST_SECONDS)

    def _is_forgiven(self, error: BaseException, only_draws: bool = False) -> bool:
        """Once the training has shown enough, code may fail for the epochs that were skipped."""
        if only_draws and not self.recorder.start and not NEEDS_CUDA.search(str(error)):
            self.passed_over = self.passed_over or users_traceback(error)
            return True
        if not self.recorder.is_settled:
            return False
        if not (self.has_late_error or isinstance(error, ImportError)) and _is_misspelling(error):
            self.late_crash = users_traceback(error)
        self.has_late_error = True
        return True


def _execute(
    script: str, is_module: bool, is_forgiven: Callable[[BaseException, bool], bool]
) -> None:
    if not is_module:
        colab.stand_in(Path(script).read_bytes())
    if is_module:
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    elif script.endswith(".ipynb"):
        notebook = Path(script).absolute()
        os.chdir(notebook.parent)  # As Jupyter does.
        sys.argv[0] = notebook.name
        run_notebook(notebook.name, is_forgiven)
    else:
        sys.path.insert(0, str(Path(script).resolve().parent))
        runpy.run_path(script, run_name="__main__")


def _doubt(error: BaseException, recorder: "Shortened", child: Child) -> str:
    """What we did that may have caused the error."""
    for path in map(Path, child.guard.redirected):
        if not isinstance(error, FileExistsError) and path.is_file() and path.name in str(error):
            return f"its {path.name} went to a scratch folder, where not every library finds it"
    if recorder.adapted and NEEDS_CUDA.search(str(error)):
        return "it was run without a GPU"
    is_cut = any(feed.cut for feed in recorder.feeds.values()) or recorder.skipped
    return CUT_SHORT if is_cut and not _is_misspelling(error) else ""


def _is_misspelling(error: BaseException) -> bool:
    """A name that no number of batches would have brought into being."""
    if type(error) is NameError:
        frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
        file = frame.f_code.co_filename
        files = [name for name in linecache.cache if ".ipynb, cell" in name] + [file]
        return not any(source.stores(source.nodes_of(one), error.name or "") for one in files)
    is_absent = isinstance(error, AttributeError) and error.obj is not None
    return is_absent or isinstance(error, ImportError)
