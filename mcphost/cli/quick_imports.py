"""Tricks that only a whole process may play, since they change pydantic and imports for all that comes afterwards."""

import sys
from collections.abc import Sequence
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


def install() -> None:
    sys.meta_path.insert(0, _DeferValidators())
    # The MCP SDK loads this web server if it can, for its own servers. A command is only ever a client.
    sys.modules.setdefault("uvicorn", None)  # type: ignore[arg-type]
