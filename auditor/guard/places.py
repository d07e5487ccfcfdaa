"""The folders that a guarded script may really write to."""

import os
import tempfile
from pathlib import Path

# A Unix socket's path holds about 104 bytes, and multiprocessing adds some 35 to this folder's.
_LONGEST_TEMPORARY = 60
_COMPILER_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR")


def move_temporary_files(scratch: Path) -> tuple[str, str]:
    """Point TMPDIR into scratch. Returns the folder, and the name that TMPDIR gives it."""
    folder = scratch / "tmp"
    folder.mkdir(exist_ok=True)
    name = str(folder)
    if len(os.fsencode(name)) > _LONGEST_TEMPORARY:
        if Path("/proc/self/fd").is_dir():
            name = f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_RDONLY)}"
        elif os.name == "posix":
            folder = Path(tempfile.mkdtemp(prefix="audit-", dir="/tmp")).resolve()
            name = str(folder)
    os.environ.update(TMPDIR=name, TEMP=name, TMP=name)
    tempfile.tempdir = None
    # Compilers run as subprocesses, which see no overlay.
    for variable in (*_COMPILER_CACHES, "CUDA_CACHE_PATH"):
        os.environ[variable] = str(scratch / "compiled" / variable.lower())
    return str(folder), name


def download_caches() -> list[str]:
    """The Hugging Face and torch hub caches, created if missing, as Landlock requires."""
    base = _setting("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    hugging_face = _setting("HF_HOME") or base / "huggingface"
    wanted = [
        _setting("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") or hugging_face / "hub",
        _setting("HF_DATASETS_CACHE") or hugging_face / "datasets",
        _setting("HF_XET_CACHE") or hugging_face / "xet",
        _setting("HF_ASSETS_CACHE") or hugging_face / "assets",
        _setting("HF_MODULES_CACHE") or hugging_face / "modules",
        _setting("TRANSFORMERS_CACHE"),
        (_setting("TORCH_HOME") or base / "torch") / "hub",
    ]
    caches = []
    for folder in (folder.resolve() for folder in wanted if folder):
        if Path.cwd().is_relative_to(folder):
            continue  # Exempting it would exempt the project.
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        caches.append(str(folder))
    return caches


def _setting(*names: str) -> Path | None:
    value = next(filter(None, map(os.environ.get, names)), None)
    return Path(os.path.expandvars(value)).expanduser() if value else None
