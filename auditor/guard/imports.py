"""Replaces a library's functions when it is imported, without importing it."""

import functools
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
_waiting: dict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)


def replace(target: str, make: Callable[[Function], Any]) -> None:
    """Replace `module:name` or `module:Class.name` by `make(original)`, where it exists."""
    module, _, path = target.partition(":")
    *owners, name = path.split(".")

    def apply(owner: Any) -> None:
        for part in owners:
            owner = getattr(owner, part, None)
        if owner is not None and (original := getattr(owner, name, None)):
            setattr(owner, name, make(original))

    when_imported(module, apply)


def when_imported(module: str, change: Callable[[ModuleType], None]) -> Callable[[], None]:
    """Returns a function that calls it off."""
    if module in sys.modules:
        change(sys.modules[module])
        return lambda: None
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    _waiting[module].append(change)

    def call_off() -> None:
        if left := [other for other in _waiting.pop(module, []) if other is not change]:
            _waiting[module] = left
        if not _waiting and _Finder in sys.meta_path:
            sys.meta_path.remove(_Finder)

    return call_off


def rewriting(rewrite: Callable[[list[Any], dict[str, Any]], None]) -> Callable[[Function], Any]:
    """A `make` for `replace`, which lets `rewrite` edit the arguments of each call in place."""

    def make(original: Any) -> Any:
        def wrapper(*args: Any, **options: Any) -> Any:
            edited = list(args)
            rewrite(edited, options)
            return original(*edited, **options)

        if not inspect.isclass(original):
            return functools.wraps(original)(wrapper)

        # Native classes cannot be subclassed, yet must stay usable in isinstance and annotations.
        class Standing(type):
            def __call__(cls, *args: Any, **options: Any) -> Any:
                return wrapper(*args, **options)

            def __instancecheck__(cls, instance: Any) -> bool:
                return isinstance(instance, original)

            def __getattr__(cls, name: str) -> Any:
                return getattr(original, name)

        return Standing(original.__name__, (), {"__doc__": original.__doc__})

    return make


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (f for f in sys.meta_path if f is not _Finder and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        # Taken first, because OpenCV imports its native half under its own name.
        changes = _waiting.pop(name, [])
        try:
            self._loader.exec_module(module)
        except BaseException:
            _waiting[name] = changes
            raise
        for change in changes:
            change(sys.modules.get(name, module))
