"""The libraries that the package can work without."""

import importlib
import sys
from typing import Any


def extra(module: str) -> Any:
    """Imports a module of one of the package's extras, or says how to install it."""
    name = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(f"this needs {name}: pip install {name}", name=name) from None


def is_a(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing the module. Nothing can be of its classes until someone has."""
    found = sys.modules.get(module)
    return isinstance(value, tuple(getattr(found, name) for name in classes if hasattr(found, name)))
