"""Which unit runs an instruction, and what it must stay in order with.

This file only sorts instructions. The numbers are in the tables that latencies.py reads.
"""

from collections.abc import Container
from enum import IntEnum

from sasspatch.sass.instruction import Syntax
from sasspatch.sass.operands import MemoryRef, Register
from sasspatch.sass.roles import SURFACES, TEXTURES, names
from sasspatch.sass.widths import WARP_MMAS, WARPGROUP_MMAS


def _by_opcode(**units: str) -> dict[str, str]:
    return {opcode: unit for unit, opcodes in units.items() for opcode in opcodes.split()}


# Forms that share a pipe pool their evidence. Any other form is a pipe of its own.
_PIPES = _by_opcode(
    alu="""BMSK F2FP F2IP FMNMX FMNMX3 FSEL FSET FSETP I2FP I2I I2IP IABS IADD IADD3 IMNMX ISETP LEA
        LOP3 MOV P2R PLOP3 PRMT R2P SEL SGXT SHF VABSDIFF VABSDIFF4 VIADDMNMX VIMNMX VIMNMX3""",
    fma="FADD FFMA FMUL IDP IMAD VIADD",
    half="HADD2 HFMA2 HMUL2",  # ptxas puts their comparisons a cycle further off
    double="DADD DFMA DMUL DSETP",
    uniform="""UBMSK UBREV UFLO UIADD3 UIMAD UISETP ULEA ULOP3 UP2UR UPLOP3 UPOPC UPRMT UR2UP USEL
        USGXT USHF""",
    branch="BRA BREAK BRX BRXU BSYNC CALL EXIT JMP JMX JMXU RET",
    memory="""ATOM ATOMG ATOMS LD LDG LDGSTS LDL LDS LDSM MOVM RED REDG SHFL ST STG STL STS
        STSM""",
    convert="BREV F2F F2I FCHK FLO FRND I2F MATCH MUFU POPC",
    warpgroup="BGMMA HGMMA IGMMA QGMMA",
)
_WIDE = names("64 F64 S64 U64")
_TIMED_APART = names("WIDE MMA E4M3 E5M2") | _WIDE
_BY_FIRST_MODIFIER = names("BAR CCTL FENCE SYNCS USETMAXREG WARPGROUP")

# Instructions of one queue deliver their results in the order in which they were issued.
_RESULT_QUEUES = _by_opcode(
    shared="ATOMS LDS LDSM MOVM QSPC SHFL STS STSM",
    special="BREV F2F F2I FCHK FLO FRND I2F MUFU POPC",
    double="DADD DFMA DMUL DSETP",
    texture=" ".join(TEXTURES | SURFACES),
    warpgroup=" ".join(WARPGROUP_MMAS),
    copies="LDGDEPBAR",
    bulk="UTMACMDFLUSH",
    system="S2UR",
    reduction="REDUX",
    tally="B2R",
)
# These read their operands in order, wherever their results then come from.
_OPERAND_QUEUES = _RESULT_QUEUES | _by_opcode(
    shared="ATOM ATOMG BAR LD LDG LDGMC LDGSTS LDL MATCH RED REDAS REDG ST STAS STG STL",
    bulk="UBLKCP UBLKPF UBLKRED UTMACCTL UTMALDG UTMAPF UTMAREDG UTMASTG",
    mbarrier="SYNCS",
)

SHARED, GLOBAL, LOCAL = 1, 2, 4
_SPACES = {
    **dict.fromkeys(names("ATOMS LDS LDSM STS STSM") | WARPGROUP_MMAS, SHARED),
    **dict.fromkeys(names("ATOMG LDG LDGMC REDG STG") | SURFACES | TEXTURES, GLOBAL),
    **dict.fromkeys(("LDL", "STL"), LOCAL),
    **dict.fromkeys(("ATOM", "LD", "RED", "ST"), SHARED | GLOBAL | LOCAL),
    "LDGSTS": SHARED | GLOBAL,
}
_LOADS = names("LD LDG LDL LDS LDSM SULD") | TEXTURES
TRANSFERS = names("BRA BRX BRXU CALL EXIT JMP JMX JMXU KILL RET")
_SIGNALS = names("""
    ARRIVES LDGDEPBAR REDAS STAS SYNCS UBLKCP UBLKPF UBLKRED UTMACCTL UTMACMDFLUSH UTMALDG UTMAPF
    UTMAREDG UTMASTG""")
_WALLS = TRANSFERS | names("""
    ACQBULK B2R BAR BMOV BPT BREAK BSSY BSYNC CCTL CCTLL CGAERRBAR DEPBAR ELECT ENDCOLLECTIVE ERRBAR
    FENCE LEPC MEMBAR NANOSLEEP PMTRIG PREEXIT UCGABAR_ARV UCGABAR_WAIT ULEPC USETMAXREG USETSHMSZ
    WARPGROUP WARPGROUPSET WARPSYNC YIELD""")
# These make other work wait, or mark what a later wait is for. Without them there is a race.
FENCES = names("""
    ACQBULK ARRIVES CGAERRBAR ERRBAR FENCE LDGDEPBAR MEMBAR UTMACCTL UTMACMDFLUSH WARPGROUP.ARRIVE
    CCTL.IVALL""")
# Walls that only wait, for other warps or for asynchronous work.
PAUSES = names("BAR.ARV BAR.SYNC DEPBAR WARPGROUP.ARRIVE WARPGROUP.DEPBAR")
# nvdisasm refuses these with any wait for a barrier.
CANNOT_WAIT = names("WARPGROUP.DEPBAR WARPGROUP.WAIT")
# Where ptxas uses a stall of 0, which waits for all work of fixed latency.
DRAINS = names("ERRBAR MEMBAR USETMAXREG")


class Order(IntEnum):
    """How firmly an instruction is tied to its place, apart from its registers."""

    FREE = 0
    MEMORY = 1  # keeps its order with accesses that may alias
    STRONG = 2  # atomic, volatile or generic: keeps its order with every access
    SIGNAL = 3  # an mbarrier or a bulk copy: it may itself pass arithmetic, and nothing else
    WALL = 4


def form(syntax: Syntax) -> str:
    """The opcode, with those modifiers that may change its timing."""
    opcode, modifiers = syntax.opcode, syntax.modifiers
    if opcode in WARP_MMAS:
        kept = [m for m in modifiers if m not in ("ROW", "COL", "SAT")]
    elif opcode in _BY_FIRST_MODIFIER:
        kept = list(modifiers[:1])
    elif opcode in _SPACES or opcode in _SIGNALS or opcode in ("SHF", "USHF"):
        kept = []
    else:
        own = {"IMAD": "HI", "HADD2": "F32", "CS2R": "32"}.get(opcode)
        kept = sorted(
            {"64" if m in _WIDE else m for m in modifiers if m in _TIMED_APART or m == own}
        )
    return ".".join((opcode, *kept))


def pipe(name: str) -> str:
    """The pipe of a form."""
    opcode, _, modifiers = name.partition(".")
    unit = _PIPES.get(opcode)
    return unit if unit and (not modifiers or unit == "convert") else name


def is_uniform_arithmetic(opcode: str) -> bool:
    return opcode == "UMOV" or _PIPES.get(opcode) == "uniform"


def result_queue(name: str) -> str | None:
    opcode, _, modifiers = name.partition(".")
    if opcode in WARP_MMAS:
        return opcode
    queue = _RESULT_QUEUES.get(opcode)
    return "wide " + queue if queue == "special" and modifiers else queue


def operand_queue(name: str) -> str | None:
    opcode = name.partition(".")[0]
    return result_queue(name) or _OPERAND_QUEUES.get(opcode)


def order(syntax: Syntax) -> Order:
    opcode = syntax.opcode
    reads_clock = any("CLOCK" in x or "TIMER" in x or "SR_PM" in x for x in syntax.operands)
    # ptxas plants instructions that never run, to work round faults in the hardware.
    if opcode in _WALLS or reads_clock or syntax.guard in ("!PT", "!UPT"):
        return Order.WALL
    if opcode in _SIGNALS:
        return Order.SIGNAL
    if opcode not in _SPACES:
        return Order.FREE
    is_atomic = opcode.startswith(("ATOM", "RED", "SUATOM", "SURED"))
    is_strong = {"STRONG", "MMIO"}.intersection(syntax.modifiers) or opcode in ("LD", "ST")
    return Order.STRONG if is_atomic or is_strong else Order.MEMORY


def may_alias(first: str, second: str) -> bool:
    """Whether two opcodes may touch the same memory, and not both only read it.

    Addresses are not compared: one thread's [R0] can be another thread's [R0+0x4]. Shared memory
    may be volatile without saying so, so even its loads keep their order.
    """
    common = _SPACES.get(first, 0) & _SPACES.get(second, 0)
    return bool(common & SHARED or (common and not (first in _LOADS and second in _LOADS)))


def is_prefetch(syntax: Syntax) -> bool:
    return (syntax.opcode, syntax.modifiers) == ("CCTL", ("E", "PF2"))


def is_plain_load(syntax: Syntax) -> bool:
    kinds = tuple(map(type, syntax.typed))
    return syntax.opcode == "LDG" and "E" in syntax.modifiers and kinds == (Register, MemoryRef)


def is_scout(syntax: Syntax) -> bool:
    """A load whose value is dropped, or a prefetch."""
    return is_prefetch(syntax) or (is_plain_load(syntax) and syntax.operands[0] == "RZ")


def is_half_arithmetic(name: str) -> bool:
    return name.startswith(("HADD2", "HFMA2", "HMNMX2", "HMUL2", "HSET"))


def uses_fp64(name: str) -> bool:
    is_wide_conversion = pipe(name) == "convert" and name.endswith(".64")
    return pipe(name) == "double" or name.startswith("DMMA") or is_wide_conversion


def is_familiar(name: str, tabled: Container[str]) -> bool:
    """Whether enough is known of a form to trust what its text says of its operands."""
    return name in tabled or has_variable_latency(name)


def has_variable_latency(name: str) -> bool:
    """True of these on every architecture. The tables name the others."""
    opcode = name.partition(".")[0]
    return opcode in _SPACES or opcode == "QSPC" or _PIPES.get(opcode) in ("memory", "convert")
