"""Time and memory of `diff` on large kernels, against disassembling both builds.

python -m benchmarks.diff_scale [INSTRUCTIONS...]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from samples.compilers import assemble_ptx
from sasspatch.binary.cubin import Cubin
from sasspatch.toolchain.find import find_tools

VALUES = 24
BLOCK = 500  # statements between barriers, which keep ptxas's own time near linear


def source(statements, *, varied, extra):
    """PTX. `extra` adds an instruction now and then, so that the builds differ throughout."""
    draw = random.Random(0)
    lines = [f"ld.global.f32 %f{n}, [%rd0+{4 * n}];" for n in range(VALUES)]
    for n in range(statements):
        picks = (draw.randrange(VALUES) if varied else (n + 5 * k) % VALUES for k in range(3))
        a, b, c = (f"%f{pick}" for pick in picks)
        forms = [
            f"fma.rn.f32 {a}, {a}, {b}, {c};",
            f"add.rn.f32 {a}, {a}, {b};",
            f"mul.rn.f32 {a}, {a}, {c};",
        ]
        lines.append(draw.choice(forms) if varied else forms[0])
        if extra and n % 997 == 0:
            lines.append(f"mul.rn.f32 {b}, {b}, 1.5;")
        if n % BLOCK == BLOCK - 1:
            lines.append(f"setp.eq.f32 %p, {a}, 7.0; @%p bra done; bar.sync 0;")
    lines += ["done:", *(f"st.global.f32 [%rd0+{4 * n}], %f{n};" for n in range(VALUES))]
    head = f""".version 8.0\n.target sm_90\n.address_size 64
        .visible .entry big(.param .u64 y) {{
        .reg .f32 %f<{VALUES}>; .reg .u64 %rd<2>; .reg .u32 %r; .reg .pred %p;
        ld.param.u64 %rd1, [y]; mov.u32 %r, %tid.x; mad.wide.u32 %rd0, %r, 128, %rd1;"""
    return "\n".join([head, *lines, "ret; }"]).encode()


def cost(command, cache):
    """Wall seconds, CPU seconds and peak MB, children included."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env={**os.environ, "XDG_CACHE_HOME": cache}, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), command
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(statements, varied):
    folder = Path(tempfile.gettempdir(), "sasspatch-diff-scale")
    folder.mkdir(exist_ok=True)
    builds = []
    for version, extra in (("12.8", False), ("13.0", True)):
        builds.append(path := folder / f"{statements}-{varied}-{version}.cubin")
        if not path.exists():
            ptx = source(statements, varied=varied, extra=extra)
            path.write_bytes(assemble_ptx(version, ptx, "sm_90"))
    size = len(Cubin(builds[0].read_bytes()).kernels[0].code) // 16
    rounds = []
    for _ in range(9 if statements <= 50_000 else 3):
        with tempfile.TemporaryDirectory() as cache:
            dumps = [cost([find_tools("cuobjdump")[0].path, "-sass", b], cache) for b in builds]
            wall, cpu, memory = cost([sys.executable, "-m", "sasspatch", "diff", *builds], cache)
        base_wall, base_cpu = (sum(dump[n] for dump in dumps) for n in (0, 1))
        rounds.append((wall / base_wall, cpu / base_cpu, wall, base_wall, memory))
    ratio, cpu_ratio, wall, base, memory = sorted(rounds)[len(rounds) // 2]
    code = "varied" if varied else "near-identical"
    print(
        f"| {size:,} {code} | {base:.1f} s | {wall:.1f} s | {ratio:.2f} | {cpu_ratio:.2f} "
        f"| {memory:.0f} MB |",
        flush=True,
    )


if __name__ == "__main__":
    print("| instructions | cuobjdump -sass, both | diff | wall ratio | CPU ratio | memory |")
    for count in map(int, sys.argv[1:] or (20_000, 200_000)):
        for is_varied in (True, False):
            measure(count, is_varied)
