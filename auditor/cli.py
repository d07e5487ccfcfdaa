"""The `audit` command. Heavy modules are imported on use, so that help comes at once."""

import gc
import os
import sys
import traceback
from argparse import REMAINDER, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

import auditor
from auditor import registry
from auditor.commands.arguments import add_options, bind_numbers, given_options
from auditor.config import COMPARE_OPTIONS, PLAN_OPTIONS, READING_OPTIONS, Config
from auditor.constants import BASELINE_NAME, __version__
from auditor.errors import AuditError
from auditor.report.destination import with_default_out, with_script_out
from auditor.report.output_folder import withdraw_verdict
from auditor.report.text import one_line, printable
from auditor.system.quick_exit import exit_after
from auditor.system.signals import unwinding_on_stop

SCRIPT_OPTIONS = ("select", "ignore", "fail_on", "out", "no_images", "baseline", "allow")
DATA_HELP = "a folder, an archive or a label table, here or at s3:// or gs://"
EXIT_STATUS = """\
exit status:
  0 no failure, 1 a check failed (see --fail-on), 2 unusable input, 3 a crash

Options and thresholds can also be set under [tool.auditor] in pyproject.toml."""


def command() -> NoReturn:
    exit_after(main)


def main(argv: Sequence[str] | None = None) -> int:
    # Spinning OpenMP threads starve the decoding threads, and on a busy machine each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # The imports make many lasting objects, which the collector would visit for seconds.
    gc.set_threshold(50_000)
    try:
        with unwinding_on_stop():
            status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except AuditError as error:
        with suppress(BrokenPipeError):
            print(f"audit: {one_line(error)}", file=sys.stderr, flush=True)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `audit checks | head`. Python flushes once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception:  # Python's own status 1 would read as findings.
        traceback.print_exc()
        return 3
    return status


def _audit(data: str | Path | None, config: Config) -> int:
    from auditor.report.terminal import TerminalProgress, print_verdict
    from auditor.runner import run

    report = run(data, with_default_out(config, data), TerminalProgress())
    print_verdict(report, report.saved_to)
    return report.exit_status


def _declare_data(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="?", help=DATA_HELP)
    add_options(parser.add_argument)
    parser.add_argument("--version", action="version", version=f"vision-auditor {__version__}")


def _run_data(parsed: Namespace) -> int:
    return _audit(parsed.data, Config.load(given_options(parsed)))


def _declare_inspect(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_options(parser.add_argument, only=READING_OPTIONS)


def _run_inspect(parsed: Namespace) -> int:
    from auditor.commands.inspect import inspect

    for line in inspect(parsed.data, Config.load(given_options(parsed))):
        print(printable(line.replace("\n", " ")))
    return 0


def _declare_script(parser: ArgumentParser) -> None:
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT is a module")
    parser.add_argument(
        "--with-data", action="store_true", help="audit its data too, as it splits it"
    )
    parser.add_argument("command", metavar="SCRIPT [args]", nargs=REMAINDER)
    add_options(parser.add_argument, only=SCRIPT_OPTIONS)


def _run_script(parsed: Namespace) -> int:
    from auditor.commands.script import audit_script
    from auditor.report.terminal import TerminalProgress, print_verdict

    if parsed.command[:1] == ["--"]:
        del parsed.command[0]
    if not parsed.command:
        raise AuditError("There is no script to run; try `audit script train.py`.")
    config = with_script_out(Config.load(given_options(parsed)), parsed.command[0])
    withdraw_verdict(config.out)
    report = audit_script(
        parsed.command, parsed.is_module, config, TerminalProgress(), parsed.with_data
    )
    print_verdict(report, report.saved_to)
    return report.exit_status


def _declare_plan(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a folder of images, or a label table")
    add(
        "--budget", metavar="MINUTES", type=float, default=5.0, help="the time to take (default: 5)"
    )
    add("--backbones", metavar="A,B", default="", help="the models to compare, with commas")
    add("--batch-size", metavar="N", type=int, default=32, help="the batch you want (default: 32)")
    add_options(add, only=PLAN_OPTIONS)


def _run_plan(parsed: Namespace) -> int:
    from auditor.report.terminal import TerminalProgress, print_verdict

    given = given_options(parsed)
    report = auditor.plan(
        parsed.data,
        budget=parsed.budget,
        backbones=parsed.backbones,
        batch_size=parsed.batch_size,
        progress=TerminalProgress(),
        **{name: given[name] for name in PLAN_OPTIONS},
    )
    print_verdict(report, report.saved_to)
    return 0


def _declare_fix(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("report", metavar="REPORT", type=Path, help="an audit's output folder")
    add("--out", metavar="FOLDER", type=Path, help="a new or empty folder (<dataset>-fixed)")
    add(
        "--decisions",
        metavar="FILE",
        type=Path,
        action="append",
        help="a review's file, a path,label table or a labelling tool's export; may be repeated",
    )
    add("--resplit", action="store_true", help="make new splits")
    add("--relabel-above", metavar="P", type=float, help="take suggested labels that are this sure")
    add("--data", metavar="DATA", type=Path, help="where the data is, if it has moved")


def _run_fix(parsed: Namespace) -> int:
    print(auditor.fix(**vars(parsed)))
    return 0


def _declare_review(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("report", metavar="REPORT", type=Path, help="an audit's output folder")
    add("--no-browser", action="store_true", help="only print the address")
    add("--port", metavar="N", type=int, default=0, help="the port (default: a free one)")
    add("--data", metavar="DATA", type=Path, help="where the data is, if it has moved")


def _run_review(parsed: Namespace) -> int:
    from auditor.commands.review import serve

    serve(auditor.load(parsed.report, data=parsed.data), parsed.port, not parsed.no_browser)
    return 0


def _declare_export(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("report", metavar="REPORT", type=Path, help="an audit's output folder")
    add("--to", choices=("label-studio", "cvat", "fiftyone"), required=True, help="the tool")
    add(
        "--production", action="store_true", help="the production images to label, not the suspects"
    )
    add("--out", metavar="FOLDER", type=Path, help="a new folder (<dataset>-<tool>)")
    add("--data", metavar="DATA", type=Path, help="where those images are, if they have moved")


def _run_export(parsed: Namespace) -> int:
    from auditor.commands.export import export

    report = auditor.load(parsed.report, data=parsed.data)
    print(printable(export(report, parsed.to, parsed.out, parsed.production)))
    return 0


def _declare_accept(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("report", metavar="REPORT", type=Path, help="an audit's output folder")
    add(
        "--baseline",
        metavar="FILE",
        action="append",
        help=f"the file to write (default: {BASELINE_NAME})",
    )
    add(
        "--decisions",
        metavar="FILE",
        action="append",
        help="a review, whose kept images are recorded too",
    )


def _run_accept(parsed: Namespace) -> int:
    from auditor.commands.accept import accept

    config = Config.load(given_options(parsed))
    path = config.baseline or Path(BASELINE_NAME)
    print("\n".join(map(one_line, accept(parsed.report, path, config.decisions))))
    return 0


def _declare_compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", type=Path, help="an earlier audit's output folder, or a baseline")
    add("new", metavar="NEW", type=Path, help="a later audit's output folder")
    add("--out", metavar="FOLDER", type=Path, help="the comparison's folder (NEW-compare)")
    add("--data", metavar="DATA", type=Path, help="where the new data is, if it has moved")
    add_options(add, only=COMPARE_OPTIONS)


def _run_compare(parsed: Namespace) -> int:
    from auditor.report.read import report_folder
    from auditor.report.terminal import print_verdict

    given = given_options(parsed)
    out = parsed.out or Path(f"{os.path.relpath(report_folder(parsed.new).resolve())}-compare")
    options = {name: given[name] for name in COMPARE_OPTIONS}
    report = auditor.compare(parsed.old, parsed.new, out=out, data=parsed.data, **options)
    print_verdict(report, report.saved_to)
    return report.exit_status


def _declare_checks(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", default="", help="an id, or its start")
    add_options(parser.add_argument, only=("checks",))


def _run_checks(parsed: Namespace) -> int:
    paths = Config.load(given_options(parsed)).checks
    found = registry.matching(parsed.id, registry.all_checks(paths))
    found = [check for check in found if check.id == parsed.id] or found
    if parsed.id and len(found) == 1:
        print(_manual_page(found[0]))
    else:
        width = max(len(check.id) for check in found)
        print("\n".join(f"{check.id:<{width}}  {check.question}" for check in found))
    return 0


def _manual_page(check: registry.Check) -> str:
    lines = [check.id, "", check.manual]
    if check.thresholds:
        lines += ["", "Thresholds, for pyproject.toml:", ""]
        lines.append(f'    [tool.auditor.thresholds."{check.id}"]')
        for name, value in check.thresholds.items():
            lines.append(f"    # {name} = ..." if value is None else f"    {name} = {value}")
    return "\n".join(lines)


def _declare_cache(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["clear"], help="empty it")
    add_options(parser.add_argument, only=("cache_dir", "cache_limit"))


def _run_cache(parsed: Namespace) -> int:
    from auditor.cache import cache_folder, upkeep

    folder = cache_folder(config := Config.load(given_options(parsed)))
    if parsed.action:
        print(printable(upkeep.clear(folder)))
    else:
        print(printable(upkeep.describe(folder, config.cache_limit)))
    return 0


def _declare_demo(parser: ArgumentParser) -> None:
    add_options(parser.add_argument)
    # Ahead of [tool.auditor], so that the demo never replaces the report on a project's own data.
    parser.set_defaults(out="reports/demo")


def _run_demo(parsed: Namespace) -> int:
    from auditor.commands.demo.home import demo_dataset

    config = Config.load(given_options(parsed))
    if {
        "min_accuracy",
        "min_recall",
    } & config.configured:  # The project's gates are not for the demo.
        config = replace(config, min_accuracy=None, min_recall=None)
    with demo_dataset(config) as (folder, planted):
        print("The demo's images are drawn by code, with these faults planted:")
        for fault in planted:
            print(f"  {fault.check:<23}{fault.description}")
        print(flush=True)
        status = _audit(folder, config)
    return 0 if status == 1 else status  # Here, findings are the point.


class Command(NamedTuple):
    operands: str
    summary: str
    declare: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], int]


COMMANDS = {
    "": Command("DATA [options]", "audit a dataset before training", _declare_data, _run_data),
    "inspect": Command(
        "DATA [options]", "show how a dataset is read, in seconds", _declare_inspect, _run_inspect
    ),
    "script": Command(
        "[options] SCRIPT [args]",
        "find bugs in an unmodified training script",
        _declare_script,
        _run_script,
    ),
    "plan": Command(
        "DATA [options]", "compare backbones, and write a training script", _declare_plan, _run_plan
    ),
    "review": Command(
        "REPORT", "go through the images, and decide what to do", _declare_review, _run_review
    ),
    "export": Command(
        "REPORT --to TOOL", "hand suspects to a labelling tool", _declare_export, _run_export
    ),
    "fix": Command(
        "REPORT [options]", "write a cleaned dataset without leakage", _declare_fix, _run_fix
    ),
    "accept": Command(
        "REPORT", "record today's findings as known, for CI", _declare_accept, _run_accept
    ),
    "compare": Command(
        "OLD NEW", "show what changed between two reports", _declare_compare, _run_compare
    ),
    "checks": Command("[ID]", "list the checks, or explain one", _declare_checks, _run_checks),
    "cache": Command(
        "[clear]", "show what the cache holds, or empty it", _declare_cache, _run_cache
    ),
    "demo": Command(
        "[options]", "audit a small built-in dataset with planted faults", _declare_demo, _run_demo
    ),
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise AuditError(f"{message}; see `{self.prog} --help`.")


def _dispatch(words: list[str]) -> int:
    name = words.pop(0) if words and words[0] in COMMANDS else ""
    command = COMMANDS[name]
    parser = _Parser(
        prog=f"audit {name}".strip(),
        usage=f"%(prog)s {command.operands}",
        description=f"{command.summary.capitalize()}." if name else _overview(),
        epilog=None if name else EXIT_STATUS,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # A new option must not break a script that abbreviated an old one.
    )
    command.declare(parser)
    if not name and not words:
        parser.print_help()
        return 0
    parsed = Namespace()
    try:
        return command.run(
            parser.parse_args(words if name == "script" else bind_numbers(words), parsed)
        )
    except AuditError:
        if name in ("", "script"):
            _withdraw(parsed)
        raise


def _withdraw(parsed: Namespace) -> None:
    """For an audit that may have been refused before it knew its folder."""
    config = Config.salvage(parsed.out, getattr(parsed, "sample", None))
    if getattr(parsed, "command", None):
        withdraw_verdict(with_script_out(config, parsed.command[0]).out)
    elif getattr(parsed, "data", None) or getattr(parsed, "setup", None):
        withdraw_verdict(with_default_out(config, parsed.data).out)


def _overview() -> str:
    lines = ["Find what is wrong with an image classifier's data and training.", "", "commands:"]
    for name, command in COMMANDS.items():
        lines.append(f"  audit {f'{name} {command.operands}'.strip():<32}{command.summary}")
    return "\n".join(lines)
