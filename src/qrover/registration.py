"""Registers qrover's environments with Gymnasium, whichever of the two is imported first.

Gymnasium has no plug-in mechanism, and importing it here would slow down every command. So if it
is not imported yet, an import hook waits for it, and then removes itself.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_MODULE = "qrover.tasks.navigation.gymnasium_env"


def register_environments() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register_with(gymnasium)
    else:
        sys.meta_path.insert(0, _PostImportHook())


def _register_with(gymnasium: ModuleType) -> None:
    wrapper_spec = gymnasium.envs.registration.WrapperSpec
    wrapper = wrapper_spec("LimitOverride", f"{_MODULE}:LimitOverride", {})
    gymnasium.register(
        "qrover/Navigation-v0", f"{_MODULE}:NavigationEnv", additional_wrappers=(wrapper,)
    )


class _PostImportHook:
    """A finder and loader of Gymnasium alone, which delegates to the standard ones."""

    _loader: Any

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "gymnasium" else None
        if spec and spec.loader:
            self._loader, spec.loader = spec.loader, self
        return spec  # type: ignore[no-any-return]

    def create_module(self, spec: ModuleSpec) -> None:
        """Use the default module type."""

    def exec_module(self, module: ModuleType) -> None:
        sys.meta_path.remove(self)
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register_with(module)
