"""A cap on the address space, or on a container, counts as a limit on free memory."""

import subprocess
import sys

import pytest

from cvxc.base.memory import left_by_control_groups

UNDER_A_CAP = """
import resource, psutil
from cvxc.data.guards import require_room
cap = psutil.Process().memory_info().vms + 210_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
require_room("large.csv", 400_000_000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_file_that_exceeds_the_cap_is_refused():
    errors = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True).stderr
    assert "reading large.csv takes about 0.4 GB, over the limit of this machine's free memory, 0.2 GB" in errors


@pytest.mark.parametrize(
    ("listed", "files", "left"),
    [
        ("0::/", {"memory.max": 900, "memory.current": 300}, [600]),
        ("0::/", {"memory.max": "max", "memory.current": 300}, []),
        ("0::/", {"memory.max": 900, "memory.current": 300, "memory.stat": "anon 1\ninactive_file 50"}, [650]),
        ("0::/a", {"a/memory.max": 900, "a/memory.current": 1, "memory.max": 70, "memory.current": 20}, [899, 50]),
        ("2:cpu:/a\n3:memory:/hidden", {"memory/memory.limit_in_bytes": 9, "memory/memory.usage_in_bytes": 2}, [7]),
    ],
)
def test_control_groups(tmp_path, listed, files, left):
    for name, content in {"proc/self/cgroup": listed, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert list(left_by_control_groups(tmp_path)) == left
