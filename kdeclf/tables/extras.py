"""The libraries of the extras, which are imported only when they are needed."""

import sys
from importlib import import_module
from typing import Any

from kdeclf.errors import DataError

PACKAGES = {"python_calamine": "python-calamine", "backports": "backports.zstd"}


def needed(module: str, purpose: str, extra: str = "formats") -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = PACKAGES.get(module.partition(".")[0], module)
        raise DataError(
            f"{purpose} needs {package}, which is not installed.\n"
            f'Install the {extra} extra with pip install ".[{extra}]" in a clone, or run: pip install {package}'
        ) from None


def zstd(purpose: str) -> Any:
    return needed("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd", purpose)
