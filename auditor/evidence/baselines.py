"""The probe, for checks that can do without it."""

from auditor.errors import Unavailable
from auditor.evidence import probe
from auditor.evidence.features import Features
from auditor.evidence.kin import Kin
from auditor.evidence.predictions import Predictions
from auditor.evidence.scan import Scan
from auditor.inputs.samples import Samples, Target


def measure(
    samples: Samples, target: Target, scan: Scan, features: Features, kin: Kin
) -> dict[str, Predictions]:
    """The held-out predictions of the probe and of the majority, or none without training
    images."""
    try:
        fitted = probe.measure(samples, target, scan, features, kin)
    except Unavailable:
        return {}
    return {"probe": fitted.held_out, "majority": fitted.majority}
