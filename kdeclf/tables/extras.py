"""This file imports the optional libraries, each only when it is needed."""

import sys
from importlib import import_module
from typing import Any

from kdeclf.errors import DataError

PACKAGES = {"python_calamine": "python-calamine", "backports": "backports.zstd"}


def needed(module: str, purpose: str, extra: str = "formats") -> Any:
    """Return the module, or raise a DataError with the command that installs its extra."""
    try:
        return import_module(module)
    except ImportError:
        top_level = module.partition(".")[0]
        package = PACKAGES.get(top_level, top_level)
        raise DataError(
            f"{purpose} needs {package}, which is not installed.\n"
            f'Install the {extra} extra. In your clone of kdeclf, run: pip install ".[{extra}]"'
        ) from None


def zstd(purpose: str) -> Any:
    return needed("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd", purpose)
