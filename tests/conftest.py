import contextlib
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # parallel test workers would fight for cores

import jax
import pytest
from hypothesis import settings

from jgb.kernels.devices import ACCELERATOR, code_path

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["default path", ACCELERATOR])
def either_path(request):
    with code_path(ACCELERATOR) if request.param == ACCELERATOR else contextlib.nullcontext():
        yield
