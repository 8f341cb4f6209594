"""Variants of a kernel in one cubin, as NVIDIA's own reader sees them."""

from sasspatch.binary.copies import KernelCopies
from sasspatch.binary.cubin import Cubin
from sasspatch.binary.delta import Delta
from sasspatch.binary.slim import repeated, slimmed
from tests.binary.support import described
from tests.support import GEMM, load, run, write

NAME = "gemm_256x128"
MOVE = """
    version: 1
    id: arrive-early
    match: {opcode: SYNCS, modifiers: [ARRIVE]}
    move: {up: max}
"""


def test_each_copy_is_its_variant(tmp_path):
    whole = load(GEMM)
    base = slimmed(whole, next(kernel for kernel in whole.kernels if kernel.name == NAME))
    (kernel,), file = base.kernels, write(tmp_path / "base.cubin", base.data)

    def variant(rule):
        run("apply", file, "-r", rule, "-o", tmp_path / "out.cubin")
        return (tmp_path / "out.cubin").read_bytes()

    variants = [variant(write(tmp_path / "move.yaml", MOVE)), base.data, variant("ffma-interleave")]
    assert Cubin(variants[0]).kernels[0].info != kernel.info  # it lists where the arrivals are
    copies = KernelCopies(base, kernel, repeated(base, kernel, 4))
    # By way of another variant, as a candidate is of its incumbent.
    way = Delta.between(base.data, variants[0])
    deltas = [Delta.joined([way, Delta.between(variants[0], data)]) for data in variants]
    assert all(map(copies.takes, deltas))
    filled = copies.filled(deltas[::-1])
    for data, copy in zip(variants[::-1], Cubin(filled).kernels, strict=False):
        own, *others = described(data, NAME, tmp_path)
        assert copy.code == Cubin(data).kernels[0].code
        assert described(filled, copy.name, tmp_path) == (own.replace(NAME, copy.name), *others)


def test_a_variant_with_any_other_change_is_not_taken():
    base = load(GEMM)
    kernel = next(kernel for kernel in base.kernels if kernel.name == NAME)
    copies = KernelCopies(base, kernel, repeated(base, kernel, 2))
    for section in (".nv.info", f".nv.info.{NAME}", ".text.gemm_128x64"):
        data = bytearray(base.data)
        data[base.elf.by_name[section].offset] ^= 1
        assert not copies.takes(Delta.between(base.data, bytes(data)))
    assert not copies.takes(Delta.between(base.data, base.data + bytes(8)))
