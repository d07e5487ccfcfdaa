"""Fetches a model's files from the Hugging Face hub, and hashes them."""

import hashlib
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    GatedRepoError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
)

from auditor import wording
from auditor.errors import AuditError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
ABSENT, LOG_IN = "it has no such file", "run `hf auth login`"


def download(repository: str, names: tuple[str, ...], option: str) -> Path:
    """Weights that are on disk cost no request."""
    attempts = [(name, on_disk) for on_disk in (True, False) for name in names]
    for name, on_disk in attempts:
        try:
            return Path(hf_hub_download(repository, name, local_files_only=on_disk))
        except Exception as error:
            cause, advice = _explained(error, repository)
            if not on_disk and cause != ABSENT:
                break
    raise AuditError(
        f"Cannot download the weights of {repository} ({cause}); {advice}, or give {option} a "
        "local weights file."
    )


def _explained(error: Exception, repository: str) -> tuple[str, str]:
    """The hub's client calls most refusals a missing local file, with the real one as its cause."""
    real = error.__cause__ if isinstance(error, LocalEntryNotFoundError) else error
    status = getattr(getattr(real, "response", None), "status_code", None)
    if isinstance(real, GatedRepoError):
        return "it is gated", f"accept its terms on the hub's page of {repository} and {LOG_IN}"
    if isinstance(real, EntryNotFoundError):
        return ABSENT, "check the name"
    if isinstance(real, RepositoryNotFoundError) or status in (401, 404):
        return "no such model is public", f"check the name, {LOG_IN} if it is private"
    if isinstance(real, OfflineModeIsEnabled):
        return "offline mode is on, and they are not in the cache", "unset HF_HUB_OFFLINE"
    if status == 403:
        return "the hub or a proxy forbids it, with status 403", "check what your token may read"
    if status == 429:
        return "too many requests, status 429", f"wait a few minutes, {LOG_IN} for a higher limit"
    if status:
        return f"the hub answers with status {status}", "try again later"
    if isinstance(error, LocalEntryNotFoundError):
        return "the hub cannot be reached", "check the connection"
    return wording.first_line(error).partition(". ")[0], "check the name and the connection"


def sha256_of(*paths: Path) -> str:
    """Of the files one after the other, as `cat FILES | sha256sum` gives it."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
