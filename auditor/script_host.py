"""The child process of `audit script`. It runs the script behind the write guard, then reports.

It ends without unwinding the script, so no `finally` block or exit handler gets to save anything.
"""

import os
import pickle
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from auditor import guard
from auditor.errors import AuditError


def main() -> NoReturn:
    scratch, channel, kind, *sys.argv = sys.argv[1:]
    results = os.fdopen(int(channel), "wb")
    os.set_inheritable(results.fileno(), False)
    writes, pid, home = guard.install(Path(scratch)), os.getpid(), Path.cwd()

    from auditor.evidence.recording.conclusions import conclude
    from auditor.evidence.recording.shortened import Shortened

    def stop(crash: str = "") -> NoReturn:
        recorder.__exit__()
        answer: dict[str, Any] = {
            "crash": crash,
            "backstop": writes.backstop,
            "redirected": sorted(set(writes.redirected)),
        }
        if os.getpid() == pid:
            try:
                answer["evidence"] = conclude(recorder, crash.replace(f"{home}{os.sep}", ""))
            except AuditError as error:
                answer["refusal"] = str(error)
            except Exception:
                answer["bug"] = traceback.format_exc()
            pickle.dump(answer, results)
            for stream in (results, sys.__stdout__, sys.__stderr__):
                if stream and not stream.closed:
                    stream.flush()
        os._exit(0)

    recorder = Shortened(stop).__enter__()
    try:
        if kind == "module":
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as exit:
        stop(f"The script exited with {exit.code!r}." if exit.code else "")
    except Exception as error:
        stop(_own_traceback(error))
    stop()


def _own_traceback(error: Exception) -> str:
    described = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent) + os.sep, "<frozen runpy>")
    described.stack[:] = [frame for frame in described.stack if not frame.filename.startswith(ours)]
    return "".join(described.format())


if __name__ == "__main__":
    main()
