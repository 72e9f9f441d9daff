"""Tricks that only a whole process may play, since they change pydantic and imports for all that comes afterwards."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class _DeferValidators:
    """The SDKs define over a thousand models, and a command uses a few. Building each on first use saves 0.25 s.

    It acts only once an SDK is imported, since many commands never need pydantic at all.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name in ("mcp", "mcp_types", "openai"):
            from pydantic import BaseModel, TypeAdapter

            BaseModel.model_config["defer_build"] = True
            TypeAdapter._defer_build = True  # type: ignore[assignment, method-assign]  # it has no public default


class _DeferIndexes:
    """These two packages of `openai` import each of their modules, which takes 0.35 s. Posting needs three of them."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ("openai.types", "openai.types.responses"):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _RunWhenAsked(name, spec.origin)
        return spec


class _RunWhenAsked(SourceFileLoader):
    """Runs a package's `__init__` when a name is first wanted from it. Its modules can be imported without that."""

    def exec_module(self, module: ModuleType) -> None:
        def run_and_get(name: str) -> object:
            del module.__getattr__
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        module.__getattr__ = run_and_get  # type: ignore[method-assign]


def _import_msgspec() -> None:
    """It loads `typing_extensions` if it can, for the sake of Pythons before 3.11. That takes 3 ms."""
    if "typing_extensions" in sys.modules:
        return
    sys.modules["typing_extensions"] = None  # type: ignore[assignment]
    try:
        import_module("msgspec")
    finally:
        del sys.modules["typing_extensions"]


def install() -> None:
    _import_msgspec()
    sys.meta_path[:0] = [_DeferValidators(), _DeferIndexes()]
    # The MCP SDK loads this web server if it can, for its own servers. A command is only ever a client.
    sys.modules.setdefault("uvicorn", None)  # type: ignore[arg-type]
