"""Stops a run that would not measure its minimum scores (gates), rather than let it pass."""

from collections.abc import Sequence

from auditor import registry
from auditor.config import Config
from auditor.errors import AuditError
from auditor.results import CheckResult

CHECK = "model/performance"
READ_BY = {"score_by": "model/by-column", "export": "deployment/export-parity"}


def _gate_options(config: Config, has_data: bool) -> str:
    """A gate in [tool.auditor] is for audits of data, not for those of training code."""
    names = [name for name in ("min_accuracy", "min_recall") if getattr(config, name)]
    names = [name for name in names if has_data or name not in config.configured]
    return " and ".join("--" + name.replace("_", "-") for name in names)


def refuse_unmeasurable(config: Config, checks: Sequence[registry.Check], has_data: bool) -> None:
    for name, reader in READ_BY.items():
        is_typed = getattr(config, name) and name not in config.configured
        if is_typed and all(check.id != reader for check in checks):
            raise AuditError(
                f"--{name.replace('_', '-')} would go unused, as {reader} is not selected; select "
                "it."
            )
    if not (gates := _gate_options(config, has_data)):
        return
    if not has_data:
        cause = "there is no data; give DATA"
    elif not config.is_trained:
        cause = "there is no trained model; give --checkpoint, --model or --predictions"
    elif all(check.id != CHECK for check in checks):
        cause = f"--select or --ignore leaves out {CHECK}; select it"
    elif config.sample:
        cause = "a sample of the data would pass or fail by chance; leave out --sample"
    else:
        return
    raise AuditError(f"{gates} cannot be measured, because {cause}, or set the minimum to 0.")


def refuse_unmeasured(config: Config, results: Sequence[CheckResult], has_data: bool) -> None:
    """After the run: the check may have been skipped anyway, perhaps for one target only."""
    subject = registry.own_checks()[CHECK].subject
    for result in results if (gates := _gate_options(config, has_data)) else ():
        if result.id == CHECK and any(gap.startswith(subject) for gap in result.unchecked):
            raise AuditError(f"{gates} could not be measured. {result.summary}")
