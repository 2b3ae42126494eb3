"""This module names the extra to install when an optional library is missing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from cvxc.base.diagnostics import CvxError


@contextmanager
def require_extra(extra: str, feature: str) -> Iterator[None]:
    """Wrap an import, so that its failure says how to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or extra).partition(".")[0]
        hint = f'install it with: pip install "cvxc[{extra}]"'
        raise CvxError(f"{feature} needs {library}, which is not installed", help=hint) from None
