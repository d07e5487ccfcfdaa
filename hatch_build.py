"""The builds of OpenCV share one folder, as do those of ONNX Runtime, and pip lets one overwrite
another. So ours is not asked for where the user has another."""

import sysconfig
from importlib import metadata
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


def is_provided(module: str, ours: str, site: Path) -> bool:
    """Conda's and self-made builds have no record, so the module's own files tell."""
    is_there = (site / module).is_dir() or any(site.glob(f"{module}.*"))
    names = {one.name for one in metadata.distributions(path=[str(site)])}
    family = ours.partition("-")[0]
    others = {name for name in names if name.startswith(family)} - {ours}
    return is_there and (ours not in names or bool(others))


class Dependencies(MetadataHookInterface):
    def update(self, project: dict) -> None:
        # pip builds with the environment's own Python, and hides its packages only from imports.
        site = Path(sysconfig.get_path("platlib"))
        project["dependencies"] = [
            *self.config["dependencies"],
            *(
                wanted
                for module, wanted in self.config["unless-provided"].items()
                if not is_provided(module, Requirement(wanted).name, site)
            ),
        ]
