import pytest
import torch

ON_GPU = pytest.param(
    "cuda",
    marks=[
        pytest.mark.cuda,
        pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
    ],
)


@pytest.fixture(params=["cpu", ON_GPU])
def device(request):
    return request.param


@pytest.fixture(params=[ON_GPU])
def gpu(request):
    return request.param
