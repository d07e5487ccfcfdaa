"""What the options name: the device, the models, the transform and production's files."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from auditor import wording
from auditor.compute.engine import Engine
from auditor.compute.networks.device import Device, choose
from auditor.config import DEFAULT_BACKBONE, Config
from auditor.errors import AuditError
from auditor.evidence.providers import provider
from auditor.inputs.files import open_tree
from auditor.inputs.samples import Samples
from auditor.inputs.user_code import load_object
from auditor.progress import Progress
from auditor.system.remote import locate

if TYPE_CHECKING:
    from auditor.inputs.models.checkpoints import Checkpoint
    from auditor.inputs.models.pretrained import Weights
    from auditor.inputs.models.transforms import Transform


@provider
def device(config: Config, progress: Progress) -> Device:
    # With Ray, the GPUs that are asked for are the workers'.
    is_theirs = config.engine == "ray" and config.device == "cuda"
    return choose("auto" if is_theirs else config.device, progress.say)


@provider
def engine() -> Engine:
    return Engine()


@provider
def embedder(config: Config) -> "Weights":
    """The weights of the model that the audit sees the data through."""
    from auditor.inputs.models.pretrained import resolve

    return resolve(config.embedder, "--embedder")


@provider
def backbone(config: Config, checkpoint: "Checkpoint | None") -> "Weights | None":
    """None for a trained model whose origin is not known, or is torchvision's alone."""
    name = config.backbone or (checkpoint.architecture if checkpoint else None)
    if name is None and config.is_trained:
        return None
    import timm
    import torchvision

    from auditor.inputs.models.pretrained import resolve

    is_foreign = config.backbone is None or name in torchvision.models.list_models()
    if checkpoint and name and is_foreign and not timm.is_model(name):
        return None
    return resolve(name or DEFAULT_BACKBONE, "--backbone")


@provider
def checkpoint(config: Config) -> "Checkpoint | None":
    """The file given with `--checkpoint`, if any."""
    if config.predictions is not None and config.has_model:
        raise AuditError(
            "--predictions takes the place of a model; give it or the model, not both."
        )
    if (config.export or config.export_transform) and not (config.has_model and config.export):
        raise AuditError(
            "To compare an export with its model, give both --export and --checkpoint."
        )
    if config.score_by and "score_by" not in config.configured and not config.is_trained:
        raise AuditError("--score-by needs a trained model; give --checkpoint or --predictions.")
    if config.deploy_labels and not config.deploy:
        raise AuditError("--deploy-labels needs the images too; give --deploy FOLDER.")
    if config.checkpoint is None:
        return None
    from auditor.inputs.models.checkpoints import read_checkpoint

    found = read_checkpoint(config.checkpoint)
    if not found.state and config.model is not None:
        raise AuditError(f"{found.name} is a whole model; give it or --model, not both.")
    if found.state and not (found.architecture or config.backbone) and config.model is None:
        from auditor.inputs.models.architectures import recognise

        return replace(found, architecture=recognise(found), is_recognised=True)
    return found


@provider
def user_transform(config: Config) -> "Transform | None":
    """The preprocessing that the user named with `--transform`, if any."""
    if config.transform is None:
        return None
    if config.mean or config.std or config.size:
        raise AuditError("--transform already fixes the mean, std and size; give it or them.")
    from auditor.inputs.models.transforms import as_transform

    return as_transform(load_object(config.transform, "--transform"))


@provider
def deploy_files(config: Config) -> Samples | None:
    """The images at any depth of the `--deploy` folder, if there is one."""
    if config.deploy is None:
        return None
    tree = open_tree(locate(config.deploy))
    for folder, cause in tree.unreadable.items():
        raise AuditError(f"Cannot read {config.deploy / folder} ({cause}); check its permissions.")
    if not (paths := tree.images):
        raise AuditError(f"There are no images in {config.deploy}; give --deploy a folder of them.")
    splits = np.full(len(paths), "test")
    return Samples(
        tree.name, tree.location, paths, splits, [], lambda row: tree.read(paths[row]), ""
    )


@provider
def kept() -> frozenset[int]:
    """The rows that a person has looked at and kept as they are. The run gives them, if any."""
    return frozenset()


@provider
def deploy_labels(deploy_files: Samples | None, config: Config) -> dict[str, str]:
    """By path, those of `--deploy-labels`."""
    if config.deploy_labels is None or deploy_files is None:
        return {}
    from auditor.inputs.tables.path_labels import DROP, read_path_labels

    found = read_path_labels(config.deploy_labels, deploy_files.paths)
    labels = {path: text for path, text in found.labels.items() if DROP not in text}
    if unknown := found.unknown:
        raise AuditError(
            f"{config.deploy_labels} labels {wording.count(len(unknown), 'image')} that "
            f"{config.deploy} lacks, such as {unknown[0]}; remove those rows."
        )
    if not labels:
        raise AuditError(f"{config.deploy_labels} has no label yet; fill in its `label` column.")
    return labels
