"""Numbers and phrases that several setup checks use."""

FROZEN_SHARE = 0.9  # A backbone counts as frozen when more than this share of its weights is.
HIGH_RATIO = 0.3  # A step that changes a typical layer by this share is far too large.

LOSS_NOT_FINITE = (
    "The first loss is NaN or infinite; see setup/initial-loss or setup/preprocessing."
)
SYMMETRIC_WEIGHTS = (
    "The units of most layers start with identical weights; see setup/initialization."
)

STEP_CODE = "optimizer.zero_grad()\nloss.backward()\noptimizer.step()"
