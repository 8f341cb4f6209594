"""Seeded samples of the code in NVIDIA's and PyTorch's libraries, installed from their wheels."""

import random
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from sasspatch.binary.arch import Arch
from sasspatch.binary.cubin import WORD_BYTES, Cubin, Kernel
from sasspatch.binary.elf import STT_FUNC
from sasspatch.errors import InputError
from sasspatch.sass.disassemble import Listing, disassemble, read_words
from sasspatch.sass.instruction import Instruction, parse_syntax
from sasspatch.sass.opcodes import instruction_mix
from sasspatch.sass.word import CONTROL, split_words
from sasspatch.toolchain.find import find_nvdisasm

_NPP = [f"libnpp{x}" for x in ("ial", "icc", "idei", "if", "ig", "im", "ist", "itc", "s")]
WHEELS = {
    "libcublas": "nvidia-cublas==13.1.1.3",
    "libcublasLt": "nvidia-cublas==13.1.1.3",
    "libcurand": "nvidia-curand==10.4.0.35",
    "libtorch_cuda": "torch==2.14.1",
    "libcudnn_adv": "nvidia-cudnn-cu13==9.24.0.43",
    "libcudnn_cnn": "nvidia-cudnn-cu13==9.24.0.43",
    "libcudnn_engines_precompiled": "nvidia-cudnn-cu13==9.24.0.43",
    "libcudnn_ops": "nvidia-cudnn-cu13==9.24.0.43",
    "libcusolver": "nvidia-cusolver==12.0.4.66",
    "libcusparse": "nvidia-cusparse==12.6.3.3",
    "libcusparseLt": "nvidia-cusparselt-cu13==0.8.1",
    "libnccl": "nvidia-nccl-cu13==2.30.7",
    "libcudss": "nvidia-cudss-cu13==1.0.0.35",
    "libcutensor": "cutensor-cu13==2.9.0",
    "libnvjpeg": "nvidia-nvjpeg==13.0.1.86",
    **dict.fromkeys(_NPP, "nvidia-npp==13.0.1.2"),
}
# The latency tables come from the first list. The checker's rules were worked out on the second.
FOR_TABLES = ("libcublas", "libcublasLt", "libcurand", "libtorch_cuda")
_CUDNN = tuple(name for name in WHEELS if name.startswith("libcudnn"))
STUDIED = (*_CUDNN, "libcusolver", "libcusparse", "libcusparseLt", "libnccl")
HELD_OUT = ("libcudss", "libcutensor", "libnvjpeg", *_NPP)
_PER_CUBIN = 20_000
_PER_RUN = 400_000
_MEANING = ~CONTROL.mask
_INDIRECT = {"BRX", "BRXU", "JMX", "JMXU"}
_RELATIVE = re.compile(r"((?:@\S+ )?(?:BRA|BSSY|CALL\.REL)\b.*?)(-?0x[0-9a-f]+)")


def cubins(work: Path, library: str, sm: int) -> list[Path]:
    folder = work / "cubins" / library
    if not (folder / ".done").exists():
        target = work / "wheels" / WHEELS[library]
        if not target.exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
            subprocess.run([*pip, target, WHEELS[library]], check=True)
        folder.mkdir(parents=True, exist_ok=True)
        cuobjdump = Path(find_nvdisasm(sm).path).with_name("cuobjdump")
        source = next(target.rglob(f"{library}.so*")).resolve()
        command = [cuobjdump, "-xelf", "all", source]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        (folder / ".done").touch()
    return sorted([*folder.glob(f"*.sm_{sm}.cubin"), *folder.glob(f"*.sm_{sm}[af].cubin")])


def sample(
    work: Path, libraries: tuple[str, ...], sm: int, instructions: int
) -> Iterator[tuple[str, Listing]]:
    """Distinct kernels with their library's name. Libraries take turns, as long as they last."""
    sources = {name: _batches(cubins(work, name, sm)) for name in libraries}
    taken = dict.fromkeys(libraries, 0)
    reader = Reader(sm)
    while sources and sum(taken.values()) < instructions:
        goal = min(instructions, sum(taken.values()) + _PER_RUN)
        chosen = []
        while sources and sum(taken.values()) < goal:
            name = min(sources, key=taken.__getitem__)
            if batch := next(sources[name], None):
                chosen.append((name, *batch))
                taken[name] += sum(len(kernel.code) for kernel in batch[1]) // WORD_BYTES
            else:
                del sources[name]
        reader.learn(kernel for _, _, kernels in chosen for kernel in kernels)
        for name, cubin, kernels in chosen:
            yield from ((name, listing) for listing in reader.listings(cubin, kernels))


class Reader:
    """Disassembles each distinct word once, which is several times faster on a library."""

    def __init__(self, sm: int) -> None:
        self._arch = Arch(sm, "a" if sm >= 90 else "")
        self._texts: dict[int, tuple[str, int | None]] = {}  # with the distance to its target

    def learn(self, kernels: Iterable[Kernel]) -> None:
        words = {word & _MEANING: word for k in kernels for word in split_words(k.code)}
        new = [word for key, word in words.items() if key not in self._texts]
        texts = read_words(new, self._arch)
        if not all(texts):  # and so the others were read at other places
            new = [word for word, text in zip(new, texts, strict=True) if text]
            texts = read_words(new, self._arch)
        for index, (word, text) in enumerate(zip(new, texts, strict=True)):
            distance = None
            if found := _RELATIVE.fullmatch(text):
                text, distance = found[1], int(found[2], 16) - index * WORD_BYTES
            self._texts[word & _MEANING] = text.replace(".reuse", ""), distance

    def _needs_cubin(self, kernel: Kernel) -> bool:
        """For the targets of an indirect branch, or a word that nvdisasm will not read alone."""
        if _INDIRECT & instruction_mix(kernel.code, kernel.arch).keys():
            return True
        return any(word & _MEANING not in self._texts for word in split_words(kernel.code))

    def listings(self, cubin: Cubin, kernels: list[Kernel]) -> Iterator[Listing]:
        whole = [kernel for kernel in kernels if self._needs_cubin(kernel)]
        try:
            yield from disassemble(cubin, whole, jobs=1).values()
        except InputError as error:
            print(f"left out {len(whole)} kernels: {error}", file=sys.stderr)
        functions = {(s.section, s.value): s.name for s in cubin.elf.symbols if s.type == STT_FUNC}
        for kernel in (kernel for kernel in kernels if kernel not in whole):
            labels = {n: at for (s, at), n in functions.items() if s == kernel.section.number}
            code = []
            for index, word in enumerate(split_words(kernel.code)):
                address = index * WORD_BYTES
                text, distance = self._texts[word & _MEANING]
                if distance is not None:
                    target = (address + distance) % (1 << 32)
                    label = functions.get((kernel.section.number, target), f".L_x_{target}")
                    labels[label] = target
                    text += f"`({label})"
                code.append(Instruction(address, word, text, parse_syntax(text), origin=address))
            yield Listing(kernel.name, kernel.arch, tuple(code), labels)


def _batches(paths: list[Path]) -> Iterator[tuple[Cubin, list[Kernel]]]:
    """Some kernels of each cubin in turn, so that a small sample is a varied one."""
    rng = random.Random(0)
    rng.shuffle(paths)
    seen: set[str] = set()
    while paths:
        unfinished = []
        for path in paths:
            cubin = Cubin(path.read_bytes())
            try:
                kernels = cubin.kernels
            except InputError as error:
                print(f"left out {path.name}: {error}", file=sys.stderr)
                continue
            batch, size = [], 0
            for kernel in rng.sample(kernels, len(kernels)):
                if size >= _PER_CUBIN:
                    unfinished.append(path)
                    break
                if kernel.code_hash not in seen:
                    seen.add(kernel.code_hash)
                    batch.append(kernel)
                    size += len(kernel.code) // WORD_BYTES
            if batch:
                yield cubin, batch
        paths = unfinished
