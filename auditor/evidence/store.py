"""Computes each piece of evidence when it is first asked for, and only once."""

import time
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from typing import Any

from auditor.compute.networks.device import is_out_of_memory
from auditor.errors import AuditError, Unavailable
from auditor.evidence import providers
from auditor.inputs.samples import Target


def _raised(evidence: Any) -> Any:
    """An exception stands for evidence that could not be had."""
    if isinstance(evidence, Exception):
        raise evidence
    return evidence


class Store:
    """Evidence that depends on `target` is kept once for each target."""

    def __init__(self, **given: Any) -> None:
        self._given = given
        self._known: dict[tuple[str, str | None], Any] = {}
        self.timings: dict[str, float] = {}

    def give(self, **evidence: Any) -> None:
        """Before anything that rests on it is asked for."""
        self._given |= evidence

    def closure(self, names: Iterable[str]) -> set[str]:
        """These names, and all the evidence that they rest on."""
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if name != "target" and name not in self._given:
                    waiting.extend(providers.find(name).needs)
        return found

    def get(self, name: str, target: Target | None = None) -> Any:
        if name == "target":
            return target
        if name in self._given:
            return _raised(self._given[name])
        key = (name, target.name if target and "target" in self.closure([name]) else None)
        if key not in self._known:
            try:
                self._known[key] = self._measure(name, target)
            except AuditError:
                raise
            except Exception as error:
                if is_out_of_memory(error):
                    raise AuditError(
                        "The GPU is out of memory; free some there, or give --device cpu."
                    ) from None
                self._known[key] = error  # So that the next check does not pay for it again.
        return _raised(self._known[key])

    def peek(self, name: str) -> Any:
        """The evidence if it has been measured, else None."""
        value = self._known.get((name, None))
        return None if isinstance(value, Exception) else value

    def _measure(self, name: str, target: Target | None) -> Any:
        provider = providers.find(name)
        arguments = {}
        for need, is_optional in provider.needs.items():
            with suppress(Unavailable) if is_optional else nullcontext():
                arguments[need] = self.get(need, target)
        start = time.perf_counter()
        value = provider.function(**arguments)
        self.timings[name] = self.timings.get(name, 0.0) + time.perf_counter() - start
        return value
