"""That code still runs after it has moved, and that new instructions do what they say."""

import ctypes

import numpy as np
import pytest

from sasspatch.errors import RefusedError
from tests.edit.support import (
    COOPERATIVE,
    OFFSETS,
    OFFSETS_12,
    PLAIN,
    assembled,
    listing_of,
    with_nops,
)
from tests.support import ASSORTED, GEMM, GEMM_LAUNCH, load, rule_text, run, run_json, write

pytestmark = pytest.mark.gpu

THREADS = 128


def launch(cubin, kernel, arrays, *scalars, blocks=1):
    """The first array afterwards."""
    from cuda.bindings import driver

    def call(function, *arguments):
        status, *results = function(*arguments)
        assert status == driver.CUresult.CUDA_SUCCESS, (kernel, function.__name__, status)
        return results[0] if results else None

    call(driver.cuInit, 0)
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0)))
    module = call(driver.cuModuleLoadData, cubin.data)
    function = call(driver.cuModuleGetFunction, module, kernel.encode())
    pointers = [call(driver.cuMemAlloc, array.nbytes) for array in arrays]
    for pointer, array in zip(pointers, arrays, strict=True):
        call(driver.cuMemcpyHtoD, pointer, array.ctypes.data, array.nbytes)
    values = [*(ctypes.c_uint64(int(pointer)) for pointer in pointers), *scalars]
    addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    shape = (blocks, 1, 1, THREADS, 1, 1)
    call(driver.cuLaunchCooperativeKernel, function, *shape, 0, 0, ctypes.addressof(addresses))
    call(driver.cuCtxSynchronize)
    result = np.empty_like(arrays[0])
    call(driver.cuMemcpyDtoH, result.ctypes.data, pointers[0], result.nbytes)
    for pointer in pointers:
        call(driver.cuMemFree, pointer)
    call(driver.cuModuleUnload, module)
    return result


@pytest.mark.parametrize("path", [OFFSETS, OFFSETS_12, COOPERATIVE], ids=lambda path: path.stem)
def test_nops_anywhere_leave_results_identical(path, tmp_path, capfd):
    original, blocks = load(path), 4 if path == COOPERATIVE else 1

    def results(cubin, seed):
        given = np.random.default_rng(seed).integers(1, 1 << 30, THREADS * blocks, dtype=np.int32)
        arrays = [np.zeros_like(given), given]
        found = {k.name: launch(cubin, k.name, arrays, blocks=blocks) for k in cubin.kernels}
        ctypes.CDLL(None).fflush(None)
        return {name: out.tolist() for name, out in found.items()}, capfd.readouterr().out

    for seed, share in enumerate((0.05, 0.3, 1)):
        moved = assembled(tmp_path, path, with_nops(listing_of(path), seed, share))
        assert len(moved.data) > len(original.data)
        for inputs in range(4):
            outputs, printed = expected = results(original, inputs)
            # Varied, though the threads of a tile end with the same sum.
            assert [name for name, out in outputs.items() if len(set(out)) < 4] == []
            assert ("thread 5 read" in printed) == ("printing" in outputs)
            assert results(moved, inputs) == expected


def axpy(cubin):
    x, y = np.random.default_rng(0).integers(-1000, 1000, (2, THREADS)).astype(np.float32)
    return x, y, launch(cubin, "axpy", [y, x], ctypes.c_float(3), ctypes.c_int(THREADS))


@pytest.mark.parametrize(
    ("action", "predict"),
    [
        ("replace: FFMA $D, $A, $B, -$C", lambda x, y: 3 * x - y),
        # R100 is far beyond the registers that the kernel was compiled with.
        (
            'replace: ["FMUL R100, $A, $B", "FADD R101, |$C|, 0.5", "FMUL $D, R100, R101"]',
            lambda x, y: 3 * x * (abs(y) + 0.5),
        ),
        (
            "insert: {after: 'FRND.FLOOR $D, $D', before: 'FMUL $C, $C, 0.25'}",
            lambda x, y: np.floor(3 * x + y / 4),
        ),
        ("delete: true", None),
    ],
)
def test_a_rule_changes_the_result_as_predicted(action, predict, tmp_path):
    match = "changes-results: true\nmatch: {opcode: FFMA, operands: [$D, $A, $B, $C]}\n"
    rule = write(tmp_path / "rule.yaml", rule_text(match + action))
    run("apply", ASSORTED, "-k", "axpy", "-r", rule, "-o", tmp_path / "out.cubin")
    x, y, before = axpy(load(ASSORTED))
    assert np.array_equal(before, 3 * x + y)
    patched = load(tmp_path / "out.cubin")
    (kernel,) = (each for each in patched.kernels if each.name == "axpy")
    assert kernel.registers > 101 or "R101" not in action  # before it is launched
    after = axpy(patched)[2]
    assert np.array_equal(after, predict(x, y) if predict else y)


def test_a_new_branch_and_exit_work(tmp_path):
    store = next(
        line for line in listing_of(ASSORTED).partition('"axpy"')[2].splitlines() if "STG" in line
    )
    value = store.split()[-2]
    guard = f"""
        [B------:R-:W-:Y:S05] NOP ;
        [B------:R-:W-:Y:S13] FSETP.GT.AND P5, PT, {value}, RZ, PT ;
        [B------:R-:W-:-:S05] @P5 BRA positive ;
        [B------:R-:W-:Y:S15] EXIT ;
        positive: {PLAIN} NOP ;
    """
    listing = listing_of(ASSORTED).replace(store, guard + store)
    x, y, after = axpy(assembled(tmp_path, ASSORTED, listing, changes_results=True))
    assert np.array_equal(after, np.where(3 * x + y > 0, 3 * x + y, y))


def test_nops_anywhere_leave_the_gemm_identical(tmp_path):
    moved = assembled(tmp_path, GEMM, with_nops(listing_of(GEMM), 0, 0.1))
    assert all(
        len(a.code) > len(b.code) for a, b in zip(moved.kernels, load(GEMM).kernels, strict=True)
    )
    patched = write(tmp_path / "moved.cubin", moved.data)
    arguments = ("--launch", GEMM_LAUNCH, "--seconds", "0.1")
    # Exit 1, because so many NOPs make it slower.
    cases = run_json("validate", GEMM, patched, *arguments, code=1)["cases"]
    assert {case["numerics"]["verdict"] for case in cases} == {"identical"}
    assert {case["kernel"] for case in cases} == {kernel.name for kernel in moved.kernels}


KEPT_PREDICATE = """
    [B------:R-:W-:Y:S13] ISETP.NE.AND P4, PT, RZ, RZ, PT ;
    [B------:R-:W-:-:S0{stall}] {first} ;
    [B------:R-:W-:Y:S13] {second} ;
    [B------:R-:W-:Y:S13] FSEL R7, R7, RZ, P4 ;
"""
SETS_P4, SPARES_P4 = "ISETP.EQ.AND P4, PT, RZ, RZ, PT", "R2P PR, RZ, 0xf"


@pytest.mark.parametrize(
    ("first", "second", "stall", "is_safe"),
    [(SETS_P4, SPARES_P4, 4, True), (SETS_P4, SPARES_P4, 2, False), (SPARES_P4, SETS_P4, 2, True)],
)
def test_r2p_loses_a_predicate_that_is_on_its_way(first, second, stall, is_safe, tmp_path):
    """The predicate chooses only the value that is stored."""
    store = "[B------:R-:W-:-:S01] /*0110*/ STG.E desc[UR4][R4.64], R7 ;"
    # Several times, since a wait for code could hide one.
    new = KEPT_PREDICATE.format(first=first, second=second, stall=stall) * 8
    listing = listing_of(ASSORTED).replace(store, new + store)
    if not is_safe:
        with pytest.raises(RefusedError, match=r"R2P .* reads P4"):
            assembled(tmp_path, ASSORTED, listing, changes_results=True)
    cubin = assembled(tmp_path, ASSORTED, listing, changes_results=True, unchecked=not is_safe)
    x, y, after = axpy(cubin)
    assert np.array_equal(after, 3 * x + y) == is_safe
