"""Routes Python's own file functions through the overlay."""

import builtins
import errno
import functools
import glob
import inspect
import io
import os
import shutil
import stat
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from auditor.guard.files import real
from auditor.guard.files.listing import Entry, Listing
from auditor.guard.files.overlay import Overlay
from auditor.guard.files.view import Node, error

Function = Callable[..., Any]
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_SUPPORT = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)


def patch(overlay: Overlay) -> None:
    calls = _Calls(overlay)
    table: dict[str, Function] = {
        "stat access statvfs getxattr listxattr": calls.read,
        "lstat readlink": functools.partial(calls.read, _follow=False),
        "chmod chown utime truncate setxattr removexattr chflags": calls.alter,
        "lchown lchmod lchflags": functools.partial(calls.alter, _follow=False),
        "fchmod fchown": calls.alter_descriptor,
        "mkdir mkfifo mknod": calls.create,
        "remove unlink": calls.unlink,
        "rename replace": calls.rename,
        "getcwd getcwdb": calls.getcwd,
        "open": calls.open_fd,
        **{name: getattr(calls, name) for name in ("rmdir", "symlink", "link", "chdir")},
        **{name: getattr(calls, name) for name in ("listdir", "scandir")},
    }
    swaps: dict[int, Function] = {}
    for names, handler in table.items():
        for name in names.split():
            if original := getattr(os, name, None):
                swaps[id(original)] = wrapper = _Wrapper(original, handler)
                for support in (*_SUPPORT, os.supports_effective_ids):
                    if original in support:
                        support.add(wrapper)
    swaps[id(io.open)] = _Wrapper(builtins.open, calls.open_file)
    swaps[id(io.FileIO)] = _raw_file(calls.open_file)
    swaps[id(shutil.rmtree)] = _Wrapper(shutil.rmtree, calls.rmtree)
    # Beside os, io and builtins, modules such as tarfile keep these under names of their own.
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and name not in (real.__name__, os.name, "_io"):
            space = object.__getattribute__(module, "__dict__")  # Does not wake a lazy module.
            space.update({k: swaps[id(v)] for k, v in list(space.items()) if id(v) in swaps})
    # Python 3.13 keeps some on the class behind `Path.glob`.
    for owner in filter(inspect.isclass, vars(glob).values()):
        for name, value in list(vars(owner).items()):
            if isinstance(value, staticmethod) and id(value.__func__) in swaps:
                setattr(owner, name, staticmethod(swaps[id(value.__func__)]))


def _raw_file(open_file: Function) -> type:
    original = io.FileIO

    class Inclusive(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return type.__instancecheck__(original if cls is FileIO else cls, instance)

    class FileIO(io.FileIO, metaclass=Inclusive):  # type: ignore[metaclass]
        def __init__(self, *args: Any, **options: Any) -> None:
            open_file(super().__init__, *args, **options)

    return FileIO


class _Wrapper:
    """Not a function, so that like a built-in it does not become a method when kept on a class."""

    def __init__(self, original: Function, handler: Function) -> None:
        functools.update_wrapper(self, original)
        self._original = original
        self._handler = handler

    def __call__(self, *args: Any, **options: Any) -> Any:
        try:
            return self._handler(self._original, *args, **options)
        except InterruptedError:  # A signal came while the call waited for the supervisor.
            return self(*args, **options)
        except OSError as failure:
            # Name the script's path, not the one in scratch.
            if failure.filename is not None and args and isinstance(args[0], str | os.PathLike):
                failure.filename = os.fspath(args[0])
            raise

    def __reduce__(self) -> tuple[Function, tuple[str]]:
        import pkgutil

        homes: dict[str, str] = {os.name: "os", "_io": "io"}
        module = self._original.__module__
        return pkgutil.resolve_name, (f"{homes.get(module, module)}:{self._original.__name__}",)


class _Calls:
    """Each method takes the original function, then the script's arguments."""

    def __init__(self, overlay: Overlay) -> None:
        self.overlay = overlay

    def open_file(self, call: Function, file: Any, *args: Any, **options: Any) -> Any:
        # Through an opener, the file keeps the name that the script gave it.
        if len(args) < 7 and options.get("opener") is None and not isinstance(file, int):
            options["opener"] = self._opener
        return call(file, *args, **options)

    def _opener(self, path: Any, flags: int) -> int:
        return self.open_fd(real.open_fd, path, flags, 0o666)

    def open_fd(
        self, call: Function, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
    ) -> int:
        follow = not flags & os.O_NOFOLLOW
        if not flags & WRITING:
            descriptor = call(self.overlay.to_read(path, dir_fd, follow), flags, dir_fd=dir_fd)
            if stat.S_ISDIR((status := os.fstat(descriptor)).st_mode):
                name = self.overlay.find(path, dir_fd).path or "/"
                self.overlay.descriptors[descriptor] = (name, status)
            return descriptor
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        node = self.overlay.find(path, dir_fd, follow and not exclusive)
        if node.exempt or (node.kind in (stat.S_IFIFO, stat.S_IFCHR) and not exclusive):
            return call(node.host, flags, mode)
        if exclusive:
            return call(self.overlay.to_create(node), flags, mode)
        if not node.kind and not flags & os.O_CREAT:
            raise error(errno.ENOENT, path)
        return call(self.overlay.to_write(node, keep=not flags & os.O_TRUNC), flags, mode)

    def read(self, call: Function, path: Any, *args: Any, _follow: bool = True, **kw: Any) -> Any:
        follow = kw.get("follow_symlinks", _follow)
        try:
            host = self.overlay.to_read(path, kw.get("dir_fd"), follow)
        except OSError:
            if call.__name__ == "access":
                return False
            raise
        if host is not path and isinstance(os.fspath(path), bytes):
            host = os.fsencode(host)
        return call(host, *args, **kw)

    def alter(self, call: Function, path: Any, *args: Any, _follow: bool = True, **kw: Any) -> Any:
        if isinstance(path, int):
            return self.alter_descriptor(call, path, *args, **kw)
        node = self._existing(path, kw.pop("dir_fd", None), kw.get("follow_symlinks", _follow))
        return call(self.overlay.to_write(node), *args, **kw)

    def alter_descriptor(self, call: Function, fd: int, *args: Any, **options: Any) -> Any:
        # Even a descriptor opened for reading can change the real file's mode and times.
        try:
            node = self._existing(fd, None, True)
        except OSError:
            return call(fd, *args, **options)
        if node.exempt:
            return call(fd, *args, **options)
        if node.upper and os.path.samestat(os.fstat(fd), real.lstat(node.upper)):
            return call(fd, *args, **options)
        copy = real.open_fd(self.overlay.to_write(node), os.O_RDONLY)
        try:
            return call(copy, *args, **options)
        finally:
            os.close(copy)

    def create(self, call: Function, path: Any, *args: Any, **options: Any) -> None:
        node = self.overlay.find(path, options.pop("dir_fd", None), False)
        call(self.overlay.to_create(node), *args, **options)

    def symlink(self, call: Function, src: Any, dst: Any, *args: Any, **options: Any) -> None:
        node = self.overlay.find(dst, options.pop("dir_fd", None), False)
        call(src, self.overlay.to_create(node), *args, **options)

    def link(self, call: Function, src: Any, dst: Any, **options: Any) -> None:
        source = self._existing(src, options.pop("src_dir_fd", None), True)
        target = self.overlay.find(dst, options.pop("dst_dir_fd", None), False)
        call(self.overlay.to_write(source), self.overlay.to_create(target), **options)

    def rename(self, call: Function, src: Any, dst: Any, **options: Any) -> None:
        source = self.overlay.find(src, options.get("src_dir_fd"), False)
        self.overlay.rename(source, self.overlay.find(dst, options.get("dst_dir_fd"), False))

    def unlink(self, call: Function, path: Any, *, dir_fd: int | None = None) -> None:
        node = self._existing(path, dir_fd, False)
        if node.exempt:
            call(node.host)
        elif node.kind == stat.S_IFDIR:
            raise error(errno.EISDIR, path)
        else:
            self.overlay.remove(node)

    def rmdir(self, call: Function, path: Any, *, dir_fd: int | None = None) -> None:
        node = self._existing(path, dir_fd, False)
        if node.exempt:
            call(node.host)
        elif node.kind != stat.S_IFDIR:
            raise error(errno.ENOTDIR, path)
        elif self.overlay.names(node):
            raise error(errno.ENOTEMPTY, path)
        else:
            self.overlay.remove(node)

    def rmtree(self, call: Function, path: Any, *args: Any, **options: Any) -> None:
        try:
            node = self.overlay.find(path, options.get("dir_fd"), False)
        except OSError:
            node = Node("")
        if node.kind == stat.S_IFDIR and not node.exempt:
            self.overlay.remove(node)
        else:
            call(path, *args, **options)  # It reports errors in the way that the script asked for.

    def chdir(self, call: Function, path: Any) -> None:
        node = self._existing(path, None, True)
        if node.kind != stat.S_IFDIR:
            raise error(errno.ENOTDIR, path)
        # Stay in the real tree where possible: there native code finds its relative paths.
        call(node.path or "/" if node.lower == node.path else self.overlay.raise_folder(node))

    def getcwd(self, call: Function) -> Any:
        folder = self.overlay.unalias(real.getcwd())
        return os.fsencode(folder) if call.__name__ == "getcwdb" else folder

    def listdir(self, call: Function, path: Any = None) -> list[Any]:
        if self.overlay.pristine:
            return call(path)
        path = "." if path is None else path
        names = self.overlay.names(self.overlay.find(path))
        return [os.fsencode(name) for name in names] if _is_bytes(path) else names

    def scandir(self, call: Function, path: Any = None) -> Any:
        if self.overlay.pristine:
            return call(path)
        path = "." if path is None else path
        folder = self.overlay.find(path)
        if not folder.upper and _same_folder(path, folder.host):
            return call(path)
        spell: Function = os.fsencode if _is_bytes(path) else str
        prefix = "" if isinstance(path, int) else os.path.join(os.fsdecode(path), "")  # noqa: PTH118
        return Listing(
            Entry(spell(name), spell(prefix + name), f"{folder.path}/{name}")
            for name in self.overlay.names(folder)
        )

    def _existing(self, path: Any, dir_fd: int | None, follow: bool) -> Node:
        node = self.overlay.find(path, dir_fd, follow)
        if not node.kind:
            raise error(errno.ENOENT, path)
        return node


def _is_bytes(path: Any) -> bool:
    return not isinstance(path, int) and isinstance(os.fspath(path), bytes)


def _same_folder(path: Any, host: str) -> bool:
    """Whether the system, which knows nothing of the overlay, also takes `path` to `host`."""
    try:
        seen = os.fstat(path) if isinstance(path, int) else real.lstat(os.fsdecode(path) + "/")
        return os.path.samestat(seen, real.lstat(host + "/"))
    except OSError:
        return False
