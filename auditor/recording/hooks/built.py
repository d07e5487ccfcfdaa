"""Sees the user's code build its models, transforms, loaders and optimizers, and where."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision.models import WeightsEnum

from auditor.evidence.setup.loop import Load
from auditor.inputs.user_code import is_users
from auditor.recording import source
from auditor.recording.hooks.isolation import Hook, Hooks
from auditor.recording.hooks.patches import frames, users_frames, users_line

MOST_LOADERS = 32
OWN_FRAMES = ("auditor.", "torch.nn.", "torchvision.transforms")  # Of a constructor and its hook.


@dataclass(frozen=True)
class NamedLoader:
    loader: Any
    name: str
    where: str


class Built:
    def __init__(self) -> None:
        self.modules: WeakKeyDictionary[nn.Module, str] = WeakKeyDictionary()
        self.by_hand: WeakSet[nn.Module] = WeakSet()  # Not as part of a library's architecture.
        self.transforms: list[nn.Module] = []  # Those of torchvision.
        self.loaders: dict[int, str] = {}
        self.named_loaders: list[NamedLoader] = []
        self.optimizers: dict[Any, str] = {}
        self.schedulers: dict[Any, str] = {}
        self.loads: list[Load] = []  # Those that left tensors out.
        self.restores = 0  # Of weights, since the training ended.
        self.replaced: dict[int, str] = {}  # By dataset: where its transform was swapped.
        self.torchvision_weights: Any = None

    def observe(self, hooks: Hooks) -> None:
        schedulers = torch.optim.lr_scheduler
        hooks.observe(nn.Module, "__init__", self._module)
        hooks.observe(nn.Module, "load_state_dict", self._load)
        hooks.observe(torch, "load", self._restore)
        hooks.observe(WeightsEnum, "get_state_dict", self._fetch_weights)
        hooks.observe(DataLoader, "__init__", self._loader)
        hooks.observe(Dataset, "__setattr__", self._set_on_dataset)
        hooks.on_import(
            "albumentations.core.transforms_interface",
            lambda module: hooks.observe(module.BasicTransform, "__init__", self._transform),
        )
        hooks.observe(torch.optim.Optimizer, "__init__", self.optimizer)
        for scheduler in (schedulers.LRScheduler, schedulers.ReduceLROnPlateau):
            hooks.observe(scheduler, "__init__", self._scheduler)

    def _module(self, module: nn.Module, /, *_: Any, **__: Any) -> Hook:
        yield
        is_transform = type(module).__module__.startswith("torchvision.transforms")
        if is_transform or isinstance(module, nn.Linear | nn.Conv2d | nn.Dropout):
            self.modules[module] = users_line()
            caller = next(
                frame
                for frame in frames()
                if not frame.f_globals.get("__name__", "").startswith(OWN_FRAMES)
            )
            if is_users(caller.f_code.co_filename):
                self.by_hand.add(module)
        if is_transform and len(self.transforms) < 200:
            self.transforms.append(module)

    def _transform(self, transform: Any, /, *_: Any, **__: Any) -> Hook:
        yield
        self.modules[transform] = users_line()

    def _fetch_weights(self, weights: Any, /, *_: Any, **__: Any) -> Hook:
        self.torchvision_weights = self.torchvision_weights or weights
        yield

    def _loader(self, loader: Any, /, *_: Any, **__: Any) -> Hook:
        yield
        self.loaders[id(loader)] = where = users_line()
        frame = next(users_frames(), None)
        if frame and len(self.named_loaders) < MOST_LOADERS:
            self.named_loaders.append(NamedLoader(loader, source.assigned_name(frame), where))

    def _set_on_dataset(self, dataset: Any, name: str, value: Any) -> Hook:
        earlier = vars(dataset).get(name) if name == "transform" else None
        if earlier is not None and earlier is not value:
            self.replaced[id(dataset)] = users_line()
        yield

    def optimizer(self, made: Any, /, *_: Any, **__: Any) -> Hook:
        yield
        self.optimizers[made] = users_line()

    def _scheduler(self, made: Any, /, *_: Any, **__: Any) -> Hook:
        yield
        self.schedulers[made] = users_line()

    def _restore(self, *_: Any, **__: Any) -> Hook:
        self.restores += 1
        yield

    def _load(self, model: nn.Module, /, *_: Any, **__: Any) -> Hook:
        result = yield
        self.restores += 1
        if result is not None and result.missing_keys:
            wanted = [key for key in model.state_dict() if "num_batches_tracked" not in key]
            loaded = len(set(wanted) - set(result.missing_keys))
            example = next(iter(result.unexpected_keys), "")
            self.loads.append(Load(loaded, len(wanted), example, users_line()))
