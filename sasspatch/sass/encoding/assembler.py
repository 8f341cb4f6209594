"""Lines to words: by the tables, then by what can be learnt from a binary, and always read back."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sasspatch.binary.arch import Arch
from sasspatch.binary.cubin import WORD_BYTES
from sasspatch.sass import control
from sasspatch.sass.control import Control, IllegalControlError
from sasspatch.sass.encoding.checking import misalignment, reads_as_asked
from sasspatch.sass.encoding.encoder import Encoder
from sasspatch.sass.encoding.explain import UnknownFormError
from sasspatch.sass.encoding.hidden import NOTHING, Hidden, completed
from sasspatch.sass.encoding.learning import examples_in, learn
from sasspatch.sass.encoding.reading import Reading, read
from sasspatch.sass.encoding.sampling import WordSampler
from sasspatch.sass.encoding.shortcuts import Memo
from sasspatch.sass.encoding.statement import EncodingError, is_valid, parse_statement
from sasspatch.sass.encoding.tables import Table, shipped_table
from sasspatch.sass.labels import symbol_in
from sasspatch.sass.opcodes import keys_named, keys_of
from sasspatch.sass.word import REUSE

Code = Callable[[], Iterable[bytes]]  # of the binary that is being edited

_LEARNING_ROUNDS = 3
_REMEMBERED = 1 << 18
_REUSES = 1 << REUSE.low  # a word with no other control bits is at least this if it reuses


class Request(NamedTuple):
    control: Control
    address: int
    text: str  # with a number for any label
    hidden: Hidden = NOTHING


# What a request holds. A listing's usual line has the same, and is passed on without a copy.
Asked = tuple[Control, int, str, Hidden]


class Assembled(NamedTuple):
    word: int
    text: str  # as nvdisasm prints it, though a branch's target is not to be relied on


class Assembler:
    def __init__(self, arch: Arch, code: Code | None = None, table: Table | None = None) -> None:
        self.arch, self._code = arch, code
        self.encoder = Encoder(arch, table or shipped_table(arch))
        self._readings: dict[int, Reading] = {}  # of the last batch, since rules repeat words
        self._words: dict[str, int] = {}  # for text that means the same anywhere
        self._control_bits = Memo(_control_bits)
        self._studied: set[str] = set()

    def assemble(self, requests: Sequence[Asked]) -> list[Assembled | EncodingError]:
        words = self.encode(requests)
        unknown = [
            text
            for (_, _, text, _), word in zip(requests, words, strict=True)
            if isinstance(word, UnknownFormError)
        ]
        if unknown and self._study(unknown):
            words = self.encode(requests)
        distinct = {word: None for word in words if isinstance(word, int)}
        readings = {word: self._readings[word] for word in distinct if word in self._readings}
        readings |= read((word for word in distinct if word not in readings), self.arch)
        self._readings = readings or self._readings
        return [
            self._checked(text, at, word, readings.get(word)) if isinstance(word, int) else word
            for (_, at, text, _), word in zip(requests, words, strict=True)
        ]

    def encode(self, requests: Iterable[Asked]) -> list[int | EncodingError]:
        """By the tables alone, with no check."""
        words: list[int | EncodingError] = []
        known, control_bits = self._words.get, self._control_bits
        for wanted, address, text, hidden in requests:
            try:
                word = known(text)
                if word is None or hidden is not NOTHING or (word >= _REUSES and wanted.yields):
                    word = self._word(wanted, address, text, hidden)
                words.append(word | control_bits[wanted])
            except EncodingError as error:
                words.append(error.with_traceback(None))
        return words

    def _word(self, wanted: Control, address: int, text: str, hidden: Hidden) -> int:
        if "(" in text and (symbol := symbol_in(text)):
            raise EncodingError(_unresolved(symbol))
        word, form, payload = encoded = self.encoder.encode(text, address)
        if word >= _REUSES and wanted.yields:
            raise EncodingError("an instruction that yields cannot reuse: remove .reuse")
        if hidden is not NOTHING or payload or form.descriptor or form.unsettled:
            return completed(encoded, hidden)
        if not form.is_relative:
            if len(self._words) >= _REMEMBERED:
                self._words.clear()
            self._words[text] = word
        return word

    def _checked(
        self, text: str, address: int, word: int, reading: Reading | None
    ) -> Assembled | EncodingError:
        if reading is None:
            return EncodingError(
                f"nvdisasm refuses the word: on {self.arch}, this instruction does not take that "
                "control field, or those modifiers and operands together"
            )
        if reading.text != text or reading.statement.head.is_relative:
            asked = parse_statement(text, address)
            form = self.encoder.encode_statement(asked).form
            if not is_valid(reading.text) or not reads_as_asked(asked, reading.statement, form):
                return EncodingError(f"its word would read as `{reading.text}`, and not as written")
        if reason := misalignment(reading.text):
            return EncodingError(reason)
        return Assembled(word, reading.text)

    def _study(self, texts: Sequence[str]) -> bool:
        """Learns the forms of these lines, where the binary has them. True if it had any."""
        opcodes = {parse_statement(text).head.opcode for text in texts} - self._studied
        self._studied |= opcodes
        keys = keys_named(opcodes, self.arch)
        if not keys or not self._code:
            return False
        sampler = WordSampler()
        for code in self._code():
            words = np.frombuffer(code, dtype=np.uint8).reshape(-1, WORD_BYTES)
            sampler.add(words[np.isin(keys_of(code), keys)].tobytes())
        return bool(learn(self.encoder, examples_in(sampler.words, self.arch), _LEARNING_ROUNDS))


def _control_bits(wanted: Control) -> int:
    try:
        return control.encode(0, wanted)
    except IllegalControlError as error:
        raise EncodingError(f"{wanted} has no encoding: {error}") from None


def _unresolved(symbol: str) -> str:
    return f"{symbol} is no label of this kernel, and a new use of a symbol would need a relocation"
