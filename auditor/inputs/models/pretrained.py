"""Resolves a timm name, a hub id, or a local file or folder to real pretrained weights."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import timm
import torch

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.models.hub import WEIGHT_FILES, download, sha256_of
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.inputs.models.rng import seeded

# Tried, in turn, on a bare weights file whose name does not give its architecture.
COMMON_ARCHITECTURES = (
    *("vit_small_patch14_dinov2", "resnet50", "resnet18", "resnet34", "resnet101"),
    *("efficientnet_b0", "mobilenetv3_small_100", "mobilenetv3_large_100", "densenet121"),
    *("convnext_atto", "convnext_tiny", "convnext_small", "vit_base_patch14_dinov2"),
    *("vit_tiny_patch16_224", "vit_small_patch16_224", "vit_base_patch16_224"),
)


@dataclass(frozen=True)
class Weights:
    name: str  # With its tag, as in "resnet50.a1_in1k".
    file: Path
    sha256: str
    config: dict[str, Any]  # timm's `pretrained_cfg`.
    arguments: dict[str, Any] = field(default_factory=dict)
    preprocessing_known: bool = (
        True  # False for a bare file, which gets its architecture's usual preprocessing.
    )

    @property
    def architecture(self) -> str:
        return str(self.config["architecture"])

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.from_timm(self.config)

    def preprocessing_at(self, size: int) -> Preprocessing:
        """At the nearest size that the network takes, and never above its own."""
        size = min(size, self.preprocessing.size)
        if self.config.get("fixed_input_size"):
            patch = re.match(r"(?:vit|deit|eva).*patch(\d+)", self.architecture)
            size = round(size / int(patch[1])) * int(patch[1]) if patch else self.preprocessing.size
        return replace(self.preprocessing, size=size)

    def build(self, outputs: int, size: int, seed: int = 0) -> Any:
        """The pretrained network with the new head that timm would give it; none for 0 outputs."""
        arguments = {**self.arguments, "num_classes": outputs}
        if self.config.get("fixed_input_size") and size != self.preprocessing.size:
            arguments["img_size"] = size
        config = {**self.config, "file": str(self.file), "custom_load": False, "source": None}
        with seeded(seed):
            model: Any = timm.create_model(
                self.architecture, pretrained=True, pretrained_cfg=config, **arguments
            )
            if outputs and outputs == self.config["num_classes"]:
                model.reset_classifier(outputs)  # Else the old classes' head would stay.
        return model


def resolve(spec: str, option: str) -> Weights:
    path = Path(spec).expanduser()
    if _is_timm_name(spec) and not path.is_file():
        return _from_timm(spec, option)
    if path.exists():
        return _from_disk(path, option)
    repository = re.sub(r"^hf[-_]hub:", "", spec)
    if repository.startswith("timm/") and _is_timm_name(repository[5:]):
        return _from_timm(repository[5:], option)
    if path.suffix in (".safetensors", ".pt", ".pth", ".bin") or spec.startswith((".", "/", "~")):
        raise AuditError(f"{spec} does not exist; give {option} a weights file or a timm name.")
    if "/" in repository:
        config = download(repository, ("config.json",), option)
        if is_of_transformers(config):
            return _from_transformers(repository, option)
        return _described(spec, config, lambda: download(repository, WEIGHT_FILES, option), option)
    hint = wording.did_you_mean(spec.lower(), timm.list_models(pretrained=False))
    raise AuditError(
        f"Unknown model {spec!r}{hint}; {option} takes a timm name, a hub id or a file."
    )


def is_of_transformers(config: Path) -> bool:
    return config.is_file() and b'"model_type"' in config.read_bytes()


def _from_transformers(spec: str, option: str) -> Weights:
    from auditor.inputs.models.transformers_weights import TransformersWeights

    return TransformersWeights.of(spec, option)


def _is_timm_name(name: str) -> bool:
    return bool(timm.is_model(name)) and not name.endswith((".safetensors", ".pt", ".pth", ".bin"))


def _timm_config(name: str, option: str) -> dict[str, Any]:
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        config = None
    if config is None:
        known = timm.list_pretrained(name.partition(".")[0] + ".*") or timm.list_pretrained()
        hint = wording.did_you_mean(name, known)
        raise AuditError(f"timm has no weights named {name!r}{hint}; give {option} another name.")
    return dict(config.to_dict())


def _tagged(config: dict[str, Any]) -> str:
    return ".".join(filter(None, (config["architecture"], config.get("tag"))))


def _from_timm(name: str, option: str) -> Weights:
    config = _timm_config(name, option)
    if not config.get("hf_hub_id"):
        raise AuditError(
            f"{name} has no pretrained weights on the hub; give {option} another name."
        )
    own_name = config.get("hf_hub_filename")
    file = download(config["hf_hub_id"], (own_name,) if own_name else WEIGHT_FILES, option)
    return Weights(_tagged(config), file, sha256_of(file), config)


def _from_disk(path: Path, option: str) -> Weights:
    if is_of_transformers(path / "config.json"):
        return _from_transformers(str(path), option)
    if path.is_dir():
        file = next((path / name for name in WEIGHT_FILES if (path / name).is_file()), None)
        if file is None:
            raise AuditError(f"{path} holds no {WEIGHT_FILES[0]}; give {option} the weights file.")
        path = file
    beside = path.with_name("config.json")
    if path.name in WEIGHT_FILES and beside.is_file():
        weights = _described(path.parent.name, beside, lambda: path, option)
        if _fits(weights, _shapes(path, option)):
            return replace(weights, name=_tagged(weights.config))
    shapes, sha256 = _shapes(path, option), sha256_of(path)
    hub_folder = re.search(r"models--timm--([^/\\]+)", str(path))
    hint = hub_folder[1] if hub_folder else path.stem
    tagged = hint in timm.list_pretrained()
    hints = [hint if tagged else hint.partition(".")[0]] if timm.is_model(hint) else []
    for name in (*hints, *COMMON_ARCHITECTURES):
        config = _timm_config(name, option)
        known = tagged and name == hint
        config["num_classes"] = _outputs(config, shapes)
        label = name if known else f"{config['architecture']} from {path.name}"
        weights = Weights(label, path, sha256, config, preprocessing_known=known)
        if _fits(weights, shapes):
            return weights
    raise AuditError(
        f"The weights in {path} fit no architecture that was tried; name the file after its timm "
        "model, as in resnet50.a1_in1k.safetensors."
    )


def _described(name: str, config_file: Path, fetch: Any, option: str) -> Weights:
    """From the config.json that timm saves beside its weights."""
    try:
        saved = json.loads(config_file.read_bytes())
        defaults = _timm_config(saved["architecture"], option)
    except (ValueError, KeyError, TypeError):
        raise AuditError(
            f"{name} is in neither timm's nor transformers' format; give {option} a model such as "
            "resnet50."
        ) from None
    own = {**saved.get("pretrained_cfg", {}), **saved}
    config = {key: own.get(key, value) for key, value in defaults.items()}
    file = fetch()
    return Weights(name, file, sha256_of(file), config, saved.get("model_args", {}))


def _shapes(path: Path, option: str) -> dict[str, tuple[int, ...]]:
    try:
        state = timm.models.load_state_dict(str(path))
        return {key: tuple(tensor.shape) for key, tensor in state.items()}
    except Exception as error:
        raise AuditError(
            f"{path} is not a readable state dict ({wording.first_line(error)}); give {option} a "
            "safetensors file or the result of torch.save(model.state_dict(), ...)."
        ) from None


def _outputs(config: dict[str, Any], shapes: dict[str, tuple[int, ...]]) -> int:
    head = config["classifier"]
    return shapes.get(f"{head if isinstance(head, str) else head[0]}.weight", (0,))[0]


def _fits(weights: Weights, shapes: dict[str, tuple[int, ...]]) -> bool:
    """timm loads loosely when it swaps the head, which could leave a network half random."""
    arguments = {**weights.arguments, "num_classes": weights.config["num_classes"]}
    with torch.device("meta"):
        expected = timm.create_model(weights.architecture, **arguments).state_dict()

    def learned(sizes: dict[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
        return {key: size for key, size in sizes.items() if "num_batches_tracked" not in key}

    return learned({key: tuple(value.shape) for key, value in expected.items()}) == learned(shapes)
