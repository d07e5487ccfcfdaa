"""Presents fastai's own loaders as torch's, which are all that the rest of the recording knows."""

from typing import Any

from torch.utils.data import DataLoader, Dataset


class _Items(Dataset):
    def __init__(self, loader: Any) -> None:
        self._loader = loader
        if isinstance(vocabulary := getattr(getattr(loader, "vocab", None), "o2i", None), dict):
            self.class_to_idx = {str(name): index for name, index in vocabulary.items()}

    def __len__(self) -> int:
        return int(self._loader.n)

    def __getitem__(self, index: int) -> Any:
        return self._loader.do_item(index)


def as_torch_loader(loader: Any) -> Any:
    """Only to be looked at: the training's batches still come from fastai's."""
    return DataLoader(
        _Items(loader),
        loader.bs,
        loader.shuffle,
        drop_last=loader.drop_last,
        num_workers=loader.fake_l.num_workers,
        collate_fn=lambda items: loader.after_batch(loader.do_batch(items)),
    )
