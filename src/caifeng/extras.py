"""The check for optional libraries."""

from importlib.util import find_spec

from caifeng import CaifengError


def require(extra: str, purpose: str, *modules: str) -> None:
    """Refuse `purpose` unless the modules, which `extra` installs, can be imported. It imports none."""
    if missing := [module for module in modules if not find_spec(module)]:
        raise CaifengError(f"{purpose} needs {missing[0]}. In the checkout: pip install '.[{extra}]'")
