"""This module alone reads private parts of other libraries, for two facts that no executor makes public.

Both were checked with Python 3.11 and with distributed 2026.11, and pyproject.toml keeps the latter below 2027. If
either part goes, a sweep still gives the same answers, but sends its data more often.
"""

from __future__ import annotations

import os
import sys
from concurrent.futures import Executor
from typing import Any


def count_workers(executor: Executor) -> int:
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1


def find_dask_client(executor: Executor) -> Any | None:
    """Return the client whose `get_executor()` made it. If Dask was never imported, it has made none."""
    client = getattr(executor, "_client", None)
    return client if isinstance(client, getattr(sys.modules.get("distributed"), "Client", ())) else None
