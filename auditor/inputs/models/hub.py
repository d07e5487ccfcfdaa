"""Fetches a model's files from the Hugging Face hub, and hashes them."""

import hashlib
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from auditor import wording
from auditor.errors import AuditError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def download(repository: str, names: tuple[str, ...], option: str) -> Path:
    """Weights that are on disk cost no request."""
    attempts = [(name, on_disk) for on_disk in (True, False) for name in names]
    for name, on_disk in attempts:
        try:
            return Path(hf_hub_download(repository, name, local_files_only=on_disk))
        except Exception as error:
            cause = wording.first_line(error).partition(". ")[0]
            absent = isinstance(error, EntryNotFoundError)
            if isinstance(error, LocalEntryNotFoundError):
                cause, absent = "the hub cannot be reached", False
            if not on_disk and not absent:
                break
    raise AuditError(
        f"Cannot download the weights of {repository} ({cause}); check the name and the "
        f"connection, or give {option} a local weights file."
    )


def sha256_of(*paths: Path) -> str:
    """Of the files one after the other, as `cat FILES | sha256sum` gives it."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
