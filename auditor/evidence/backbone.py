"""The weights of the model that the user will train."""

from typing import TYPE_CHECKING

from auditor.config import Config

if TYPE_CHECKING:
    from auditor.inputs.weights import Weights


def measure(config: Config) -> "Weights":
    from auditor.inputs.weights import resolve

    return resolve(config.backbone, "--backbone")
