"""What users read when a GPU fails. The errors are PyTorch's texts, raised without any GPU."""

from dataclasses import replace

import pytest
from tiny import clip

from motionmask.errors import InputError, UsageError
from motionmask.tasks import devices
from motionmask.tasks.runs.request import Request
from motionmask.tasks.runs.videos import plan_runs, run_inline
from motionmask.tasks.stages import STAGES

UNUSABLE = "cannot use it"
FULL = "ran out of memory"


def outcome_of(error, monkeypatch):
    def fail(inputs, settings):
        raise error

    monkeypatch.setitem(STAGES, "flow", replace(STAGES["flow"], compute=fail, gpu=True))
    [run] = plan_runs(Request([str(clip(length=3))], preset="fast"))
    run_inline(run)
    return run.error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has a total capacity of", FULL),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", FULL),
        ("CUDA error: no kernel image is available for execution on the device\nSearch", UNUSABLE),
        ("The NVIDIA driver on your system is too old (found version 11040). Please", UNUSABLE),
        ("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED", UNUSABLE),
    ],
)
def test_a_gpus_failure_is_one_line_with_a_way_on(command, monkeypatch, text, cause):
    error = outcome_of(RuntimeError(text), monkeypatch)
    assert isinstance(error, InputError)  # Any other is shown with its traceback.
    [line] = str(error).splitlines()
    assert cause in line
    assert "--set embeddings.device=cpu" in line


@pytest.mark.parametrize(
    "bug",
    [
        RuntimeError("mat1 and mat2 shapes cannot be multiplied"),
        ImportError("cannot import name 'CUDAProperties' from 'kernels'"),
    ],
)
def test_a_bug_is_not_blamed_on_the_gpu(command, monkeypatch, bug):
    assert outcome_of(bug, monkeypatch) is bug


def test_a_gpu_that_is_counted_is_also_tried(weights, monkeypatch):
    if devices.gpus():
        pytest.skip("needs a machine without a GPU")
    with pytest.raises(UsageError, match="sees no GPU"):
        devices.check_gpu()
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    with pytest.raises(UsageError, match=UNUSABLE):
        devices.check_gpu()
