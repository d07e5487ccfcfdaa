"""Without Landlock: refuses the commands that usually destroy files. A net, not a wall."""

import errno
import os
import re
import sys
from typing import Any

_PROGRAMS = (
    "rm|rmdir|unlink|mv|cp|ln|dd|tee|touch|mkdir|truncate|shred|rsync|install|chmod|chown"
    "|tar|zip|unzip|gzip|gunzip|wget"
)
_DESTRUCTIVE = re.compile(
    rf"(?:^|[;&|(`\n]|\b(?:sudo|xargs|env|nohup|then|do)\s|\s-(?:exec|\w*c)\s)"
    rf"\s*(?:\S*/)?(?:{_PROGRAMS})(?:\s|$)"
    r"|\bfind\s.*\s-delete\b|\bsed\s(?:.*\s)?-i|\bgit\s(?:clean|reset|checkout|stash|commit)\b"
)
_REDIRECTION = re.compile(r">(?!>|&[\d-]|\s*/dev/)")
_SHELL = re.compile(r"(?:\S*/)?(?:ba|da|z|k)?sh\s")
_COMMAND_AT = {"os.system": 0, "subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1}


def destructive(command: str, shell: bool) -> bool:
    shell = shell or bool(_SHELL.match(command))
    return bool(_DESTRUCTIVE.search(command) or (shell and _REDIRECTION.search(command)))


def refuse_destructive() -> None:
    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event not in _COMMAND_AT:
            return
        words = args[_COMMAND_AT[event]]
        words = [words] if isinstance(words, str | bytes | os.PathLike) else words
        command = " ".join(map(os.fsdecode, words))
        if destructive(command, shell=event == "os.system"):
            reason = "The audit does not run a command that could change your files"
            raise PermissionError(errno.EACCES, reason, command)

    sys.addaudithook(hook)
