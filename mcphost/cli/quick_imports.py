"""A trick that only a whole process may play: it changes pydantic for every model that is defined afterwards."""

import sys
from collections.abc import Sequence
from types import ModuleType


class _DeferValidators:
    """The SDKs define over a thousand models, and a command uses a few. Building each on first use saves 0.15 s.

    It acts only once an SDK is imported, since many commands never need pydantic at all.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name in ("mcp", "mcp_types", "openai"):
            from pydantic import BaseModel

            BaseModel.model_config["defer_build"] = True


def install() -> None:
    sys.meta_path.insert(0, _DeferValidators())
