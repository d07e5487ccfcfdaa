"""A transformers model as a backbone or an embedder, behind the part of timm's interface we use."""

import inspect
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor, nn

from auditor.errors import AuditError
from auditor.inputs.models import transformers_files
from auditor.inputs.models.hub import sha256_of
from auditor.inputs.models.pretrained import Weights
from auditor.inputs.models.rng import seeded


class TransformersWeights(Weights):
    @classmethod
    def of(cls, spec: str, option: str) -> "TransformersWeights":
        folder = transformers_files.local_folder(spec, option)
        if not (files := transformers_files.weight_files(folder)):
            raise AuditError(f"{spec} holds no weights; give {option} the whole folder.")
        own = transformers_files.load_processor(folder)
        size = own(Image.new("RGB", (64, 64)), return_tensors="pt")["pixel_values"].shape[-1]
        shortest, normalizes = own.size.get("shortest_edge"), getattr(own, "do_normalize", True)
        crop = getattr(own, "crop_pct", None) or min(size / (shortest or size), 1)
        name = folder.resolve().name if Path(spec).is_dir() else spec
        config = {
            "architecture": f"{name} of transformers",
            "mean": own.image_mean if normalizes else (0.0,) * 3,
            "std": own.image_std if normalizes else (1.0,) * 3,
            "input_size": (3, size, size),
            "crop_pct": crop,
            "crop_mode": "center" if shortest else "squash",
            "interpolation": Image.Resampling(own.resample).name.lower(),
        }
        return cls(name, files[0], sha256_of(*files), config)

    def build(self, outputs: int, size: int, seed: int = 0) -> Any:
        body, missing = transformers_files.load_model(self.file.parent, "AutoModel")
        if lacking := [key for key in missing if "pooler" not in key and "num_batches" not in key]:
            raise AuditError(f"{self.name} lacks weights such as {lacking[0]}; give another model.")
        with seeded(seed):
            return _Pooled(
                getattr(body, "vision_model", body),
                not any("pooler" in key for key in missing),
                outputs,
            )

    def classifier(self, outputs: int) -> nn.Module:
        """As it is built for fine-tuning."""
        options = {"num_labels": outputs, "ignore_mismatched_sizes": True}
        return transformers_files.load_model(
            self.file.parent, "AutoModelForImageClassification", **options
        )[0]


class _Pooled(nn.Module):
    def __init__(self, body: Any, has_pooler: bool, outputs: int) -> None:
        super().__init__()
        self.body, self._has_pooler = body, has_pooler
        resizes = "interpolate_pos_encoding" in inspect.signature(body.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizes else {}
        width = getattr(body.config, "hidden_size", None) or body.config.hidden_sizes[-1]
        self.head = nn.Linear(width, outputs) if outputs else nn.Identity()

    def forward_features(self, images: Tensor) -> Tensor:
        output = self.body(images, **self._options)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        if pooled is not None:
            return pooled.flatten(1)
        last = output.last_hidden_state
        return last[:, 0] if last.ndim == 3 else last.mean((2, 3))

    def forward_head(self, features: Tensor) -> Tensor:
        return self.head(features)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.forward_features(images))

    def get_classifier(self) -> nn.Module:
        return self.head
