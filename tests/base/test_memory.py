"""A cap on the address space counts as a limit on free memory."""

import subprocess
import sys

import pytest

UNDER_A_CAP = """
import resource, psutil
from cvxc.data.sizes import require_room
cap = psutil.Process().memory_info().vms + 210_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
require_room("large.csv", 400_000_000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_file_that_exceeds_the_cap_is_refused():
    errors = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True).stderr
    assert "reading large.csv takes about 0.4 GB, over the limit of this machine's free memory, 0.2 GB" in errors
