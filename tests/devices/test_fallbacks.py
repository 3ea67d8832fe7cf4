import pytest
import torch

from kblink.models.trials import TRIALS, agrees, run_trial
from kblink.training.cuda_graphs import CudaGraphStep
from kblink.training.fused_kernels import check_fused_kernels, works


def test_a_step_that_cannot_be_recorded_runs_as_it_is(device, caplog):
    total = torch.zeros(1, device=device)

    def step(rows, width):
        total.add_(rows.sum().item() * width)  # No graph can wait for a result.
        return total + torch.rand(1, device=device)

    run = CudaGraphStep(step)
    losses = [int(run(torch.ones(2, device=device), 3)) for _ in range(4)]
    assert losses == [6, 12, 18, 24]
    assert caplog.text.count("recording a CUDA graph failed") == 1


def test_a_kernel_that_fails_is_named_and_not_used(device, caplog):
    assert check_fused_kernels(torch.device(device)) and not caplog.text
    assert not check_fused_kernels(torch.device("meta"))
    assert not works("a division", lambda on: torch.ones(1, device=on) / 0, torch.device(device))
    assert "fused Adam failed" in caplog.text and "its result is not finite" in caplog.text


@pytest.mark.parametrize("name", TRIALS)
def test_each_trial_ends_where_the_cpus_does(gpu, name):
    assert agrees(run_trial(name, gpu), run_trial(name, "cpu"))


@pytest.mark.parametrize("losses", [(2.0, 2.0), (2.0, 1.5), (2.0, float("nan")), (0.9, 1.0)])
def test_a_loss_that_is_off_does_not_agree(losses):
    assert agrees((2.1, 1.1), (2.0, 1.0)) and not agrees(losses, (2.0, 1.0))
