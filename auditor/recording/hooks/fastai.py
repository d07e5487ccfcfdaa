"""Presents fastai's loaders and optimizers as torch's, which are all that the recording knows."""

from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader, Dataset

from auditor.recording.hooks.isolation import Hook, Hooks


class _Items(Dataset):
    def __init__(self, loader: Any) -> None:
        self._loader = loader
        if isinstance(vocabulary := getattr(getattr(loader, "vocab", None), "o2i", None), dict):
            self.class_to_idx = {str(name): index for name, index in vocabulary.items()}

    def __len__(self) -> int:
        return int(self._loader.n)

    def __getitem__(self, index: int) -> Any:
        return self._loader.do_item(index)


def _as_torch_loader(loader: Any) -> Any:
    """Only to be looked at: the training's batches still come from fastai's."""
    return DataLoader(
        _Items(loader),
        loader.bs,
        loader.shuffle,
        drop_last=loader.drop_last,
        num_workers=loader.fake_l.num_workers,
        collate_fn=lambda items: loader.after_batch(loader.do_batch(items)),
    )


def observe_loaders(hooks: Hooks, watched: Callable[[Callable, Any], Any]) -> None:
    shown: dict[int, tuple[Any, Any]] = {}  # With the loader itself, whose id must stay taken.

    def iterate(original: Callable, loader: Any) -> Any:
        if id(loader) not in shown and loader.indexed and loader.n:
            shown[id(loader)] = loader, hooks.run(_as_torch_loader, loader)
        _, twin = shown.get(id(loader), (None, None))
        return watched(lambda _: original(loader), twin) if twin else original(loader)

    hooks.on_import(
        "fastai.data.load", lambda module: hooks.wrap(module.DataLoader, "__iter__", iterate)
    )


def observe_optimizers(hooks: Hooks, built: Callable[..., Hook], step: Callable[..., Hook]) -> None:
    def observe(module: Any) -> None:
        hooks.observe(module.Optimizer, "__init__", built)
        hooks.observe(module.Optimizer, "step", step)

    hooks.on_import("fastai.optimizer", observe)
