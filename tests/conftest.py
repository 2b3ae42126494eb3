import os
import warnings

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel already
pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite the files in tests/golden")
    parser.addoption("--fuzz", type=int, default=1, help="how many times the usual number of random inputs to try")


@pytest.fixture(autouse=True)
def _model_warnings_are_read_from_the_solution():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
