"""Runs cvxc, its tests or its benchmarks from this checkout, in an environment that it sets up under .venv.

python run.py solve problems/huber_lasso.cvx    or any other cvxc command
python run.py test [PYTEST OPTIONS]
python run.py lint
python run.py bench [NAME ...]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = Path(os.environ.get("CVXC_VENV", ROOT / ".venv"))
PYTHON = str(HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
TASKS = {
    "test": ("test", [["-m", "pytest", "-n", "auto"]]),
    "lint": ("test,lint", [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]]),
    "bench": ("bench", [["benchmarks/table.py"]]),
}


def install(extras: str) -> None:
    stamp, wanted = HOME / f"installed {extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"setting up {HOME}", file=sys.stderr)
    if not Path(PYTHON).exists():
        venv.create(HOME, with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[{extras}]"], check=True)
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in TASKS:
        install("plots")
        return subprocess.call([PYTHON, "-m", "cvxc", *arguments])
    extras, commands = TASKS[arguments[0]]
    install(extras)
    return max(subprocess.call([PYTHON, *command, *arguments[1:]], cwd=ROOT) for command in commands)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cvxc needs Python 3.11 or newer")
    sys.exit(main(sys.argv[1:]))
