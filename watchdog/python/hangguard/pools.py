"""A multiprocessing.Pool whose workers are killed starts new ones, and then hangs for good in terminate(), on a lock
that a dead worker holds. That can come in any later test, from the garbage collector. So such a pool is retired."""

from __future__ import annotations

import sys
import weakref
from typing import Any

# A pool is found by its finalizer, whose arguments are those of Pool._terminate_pool.
_WORKERS = 3
_WORKER_HANDLER = 5

_BYSTANDER = -1


def _finalizers() -> list[Any]:
    registry = getattr(sys.modules.get("multiprocessing.util"), "_finalizer_registry", {})
    return [each for each in list(registry.values()) if getattr(each._callback, "__name__", "") == "_terminate_pool"]


class Pools:
    def __init__(self) -> None:
        self._owners: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self.claim(_BYSTANDER)

    def claim(self, owner: int) -> None:
        for finalizer in _finalizers():
            self._owners.setdefault(finalizer, owner)

    def retire_all(self) -> None:
        for owner in set(self._owners.values()) - {_BYSTANDER}:
            self.retire(owner)

    def retire(self, owner: int) -> None:
        for finalizer in _finalizers():
            # A ThreadPool has the same finalizer, and workers with no pid.
            if self._owners.get(finalizer) == owner and all(hasattr(each, "pid") for each in finalizer._args[_WORKERS]):
                finalizer._args[_WORKER_HANDLER]._state = sys.modules["multiprocessing.pool"].TERMINATE
                finalizer.cancel()
