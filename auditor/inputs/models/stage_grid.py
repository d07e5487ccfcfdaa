"""A ResNet that ends after its third stage, which is pooled to a grid rather than to a point."""

from typing import Any

from torch import nn

from auditor.inputs.models.pretrained import Weights


class StageGrid(Weights):
    @classmethod
    def of(cls, weights: Weights) -> "StageGrid":
        # An argument that timm takes, and that sets these features apart in the cache.
        return cls(weights.name, weights.file, weights.sha256, weights.config, {"global_pool": ""})

    def build(self, outputs: int, size: int, seed: int = 0) -> Any:
        model = super().build(0, size, seed)
        model.layer4 = nn.Identity()
        model.global_pool = nn.Sequential(nn.AvgPool2d(3, 2), nn.Flatten())
        return model
