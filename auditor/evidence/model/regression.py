"""The model that `audit accept` recorded."""

from auditor.errors import NotApplicable
from auditor.evidence.providers import provider
from auditor.results import ModelRecord


@provider
def accepted_model() -> ModelRecord:
    """The run gives it, if the baseline has one."""
    raise NotApplicable("No model is in the baseline; run `audit accept` on a model's report.")
