"""Waits for the job to import a module, without importing it."""

from __future__ import annotations

import sys

# `typing` would take longer to import than all of this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class Watcher:
    """A finder that finds nothing of its own. It has `adapter.attach(module)` called afterwards."""

    def __init__(self, adapters: dict[str, str]) -> None:
        self._adapters = adapters
        self._sought: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # Another finder of this kind may ask all the others again.
        if name not in self._adapters or name in self._sought:
            return None
        self._sought.add(name)
        try:
            found = (finder.find_spec(name, path, target) for finder in list(sys.meta_path))
            spec = next(spec for spec in found if spec is not None)
            self._follow(spec.loader, name)
            return spec
        except Exception:
            return None
        finally:
            self._sought.remove(name)

    def _follow(self, loader: Any, name: str) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            try:
                if module.__name__ == name:
                    del loader.exec_module
                    __import__(self._adapters[name], fromlist=["attach"]).attach(module)
            except Exception:
                pass

        loader.exec_module = exec_module
