"""Stands in for `google.colab`, so that code from Colab runs where its data is at hand."""

import importlib.util
import sys
from contextlib import suppress
from types import ModuleType

IDLE = {
    "drive": ("mount", "flush_and_unmount"),
    "files": ("download", "view"),
    "patches": ("cv2_imshow",),
}


def stand_in(source: bytes) -> None:
    """Only for code that names it, since libraries take its presence for being on Colab."""
    if b"from google.colab" not in source:
        return
    with suppress(ImportError):
        if importlib.util.find_spec("google.colab"):
            return
    colab = sys.modules["google.colab"] = ModuleType("google.colab")
    colab.__spec__ = importlib.util.spec_from_loader("google.colab", None, is_package=True)
    for name, functions in IDLE.items():
        part = sys.modules[f"google.colab.{name}"] = ModuleType(name)
        vars(part).update(dict.fromkeys(functions, lambda *_, **__: None))
        setattr(colab, name, part)
