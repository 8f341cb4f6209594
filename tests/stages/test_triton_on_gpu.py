"""Triton kernels, patched and validated on a real card."""

import pytest

import sasspatch
from tests.support import rule_text

pytestmark = pytest.mark.gpu

COUNT, DEGREE = 1 << 21, 512
STALL = sasspatch.parse_rule(
    rule_text("match: {opcode: FFMA, stall: {max: 8}}\nset: {stall: 11, reuse: none}")
)


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    from tests import triton_kernels

    yield triton_kernels
    sasspatch.triton.disable()


@pytest.fixture
def tensors():
    import torch

    return torch.zeros(COUNT, device="cuda"), torch.rand(COUNT, device="cuda")


def grid(arguments):
    return (COUNT // arguments["BLOCK"],)


def test_the_patched_kernel_runs_only_while_enabled(kernels, tensors):
    y, x = tensors

    def launch():
        y.zero_()
        compiled = kernels.horner[grid](y, x, COUNT, 1, BLOCK=1024)
        return compiled.asm["cubin"], y.clone()

    original, expected = launch()
    sasspatch.triton.enable(STALL)
    patched, result = launch()
    assert patched == sasspatch.apply(original, STALL).data != original
    assert result.equal(expected)
    sasspatch.triton.disable()
    assert launch()[0] == original


def test_an_autotuned_launch_is_validated(kernels, tensors):
    y, x = tensors
    launch = sasspatch.triton.capture(kernels.autotuned_horner, grid, y, x, COUNT, degree=DEGREE)
    assert not y.any()
    (case,) = launch.validate(STALL, seconds=1).cases
    assert (case.kernel, case.numerics.verdict, case.speed.verdict) == (
        "horner",
        "identical",
        "slower",
    )


def test_descriptors_and_outputs_that_hold_the_result_already(kernels, tensors):
    from triton.tools.tensor_descriptor import TensorDescriptor

    pair = [TensorDescriptor.from_tensor(each.view(-1, 64), [64, 64]) for each in tensors]
    kernels.square_tiles[(COUNT // 4096,)](*pair, 64)
    before = tensors[0].clone()
    launch = sasspatch.triton.capture(kernels.square_tiles, (COUNT // 4096,), *pair, 64)
    assert tensors[0].equal(before)
    (case,) = launch.validate(STALL, seconds=0).cases
    assert case.numerics.verdict == "identical"


def test_one_buffer_viewed_as_two_types(kernels, tensors):
    import torch

    both = torch.cat(tensors)
    y, x = both[:COUNT].view(torch.int32), both[COUNT:]
    launch = sasspatch.triton.capture(kernels.horner, grid, y, x, COUNT, 4, BLOCK=1024)
    (case,) = launch.validate(STALL, seconds=0).cases
    assert case.numerics.verdict == "identical"


@pytest.mark.timed
def test_a_tuned_rule_is_kept_where_enable_looks(kernels, tensors, tmp_path):
    blocks = 128  # with more, other warps would fill the stalls
    arguments = *tensors, blocks * 1024, DEGREE
    launch = sasspatch.triton.capture(kernels.horner, (blocks,), *arguments, BLOCK=1024)
    launch.cubin = sasspatch.apply(launch.cubin, STALL).data  # so that there is something to gain
    result = launch.tune(budget=4, seconds=1)
    assert result.kernels[0].gained, result.kernels[0]
    (file,) = tmp_path.glob("data/sasspatch/triton/horner-*.yaml")
    assert sasspatch.apply(launch.cubin, file).edits
