"""Recognises what kind of dataset was given."""

import os
from pathlib import Path
from typing import Any

from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.folders import read_folders
from auditor.inputs.samples import Samples
from auditor.inputs.tree import open_tree


def read_dataset(data: Any, config: Config) -> Samples:
    tree = open_tree(Path(os.path.abspath(Path(data).expanduser())))  # noqa: PTH100
    if not tree.images:
        raise AuditError(
            f"There are no images in {data}; give the folder that holds one subfolder per class."
        )
    return read_folders(tree)
