"""Loads what transformers' `save_pretrained` wrote, from a folder or the hub, without its code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.models.hub import WEIGHT_FILES, download
from auditor.inputs.models.rng import seeded


def local_folder(spec: str, option: str) -> Path:
    if Path(spec).is_dir():
        return Path(spec)
    for names in (("config.json",), ("preprocessor_config.json",), WEIGHT_FILES):
        folder = download(spec, names, option).parent
    return folder


def weight_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))


def load_processor(folder: Path) -> Any:
    with _library(folder) as library:
        return library.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def load_model(folder: Path, kind: str, seed: int = 0, **options: Any) -> tuple[Any, list[str]]:
    """By the name of an Auto class. Also gives the weights that the files lack."""
    with _library(folder) as library, seeded(seed):
        model, found = getattr(library, kind).from_pretrained(
            folder,
            trust_remote_code=False,
            weights_only=True,
            attn_implementation="eager",  # A config could otherwise name a kernel to download.
            output_loading_info=True,
            **options,
        )
    return model.float().eval(), sorted(found["missing_keys"])


@contextmanager
def _library(folder: Path) -> Iterator[Any]:
    try:
        import transformers
    except ImportError:
        raise AuditError("That model needs transformers; `pip install transformers`.") from None
    log = transformers.logging
    level, has_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:
        raise AuditError(
            f"Cannot load {folder} ({wording.first_line(error)}); it needs the `save_pretrained` "
            "of both the model and its image processor, and no code of its own."
        ) from None
    finally:
        log.set_verbosity(level)
        if has_bars:
            log.enable_progress_bar()
