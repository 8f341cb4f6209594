"""Calling the driver inside a program that waits at one of its own calls.

native/record/consult.c is the other end.
"""

import ctypes
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, auto
from typing import TypeVar, cast

from sasspatch.runtime.server import Message

Value = ctypes._SimpleCData | ctypes.Structure | ctypes.Array  # type: ignore[type-arg]
Layout = TypeVar("Layout", bound=Value)

_ARGUMENTS = 11
_TOLD = struct.Struct(f"<2Q{_ARGUMENTS}Q")  # the process, its scratch memory, and the arguments
_REQUEST = struct.Struct(f"<3Q{_ARGUMENTS}Q64s")
_REPLY = struct.Struct("<q")
_ALIGNMENT = 16


class UnrecordableError(Exception):
    """Says why a launch cannot be saved."""


class _Operation(IntEnum):
    CALL = 0
    READ = auto()
    READ_TEXT = auto()
    PROCEED = auto()
    SHARE = auto()
    FRAGILE = auto()
    FINISH = auto()


class Remote:
    """Raises OSError if the program has gone."""

    def __init__(self, message: Message) -> None:
        self.call_name, self.subject, self._line = message.name, message.origin, message.line
        told: tuple[int, ...] = _TOLD.unpack(message.payload)
        self.process, self._scratch, self.arguments = told[0], told[1], told[2:]

    def call(self, function: str, *arguments: int | Value) -> int:
        """The driver's status. A ctypes object goes by address, and gets what was written there."""
        given, words, places = bytearray(), [], []
        for argument in arguments:
            if isinstance(argument, int):
                words.append(argument)
            else:
                given += bytes(-len(given) % _ALIGNMENT)
                words.append(self._scratch + len(given))
                places.append((len(given), argument))
                given += bytes(argument)
        self._send(_Operation.CALL, *words, name=function, given=given, wanted=len(given))
        status, after = self._reply(), self._receive(len(given))
        for start, value in places:
            size = ctypes.sizeof(value)
            ctypes.memmove(ctypes.addressof(value), after[start : start + size], size)
        return status

    def require(self, function: str, *arguments: int | Value) -> None:
        _require(function, self.call(function, *arguments))

    def ask(self, function: str, *arguments: int | Value) -> int | None:
        """For a function that puts a number where its first argument points. None if it fails."""
        answer = ctypes.c_uint64()
        return None if self.call(function, answer, *arguments) else answer.value

    def download(self, address: int, size: int) -> bytes:
        """At most a block of the GPU's memory."""
        function = "cuMemcpyDtoH_v2"
        self._send(_Operation.CALL, self._scratch, address, size, name=function, wanted=size)
        status, data = self._reply(), self._receive(size)
        _require(function, status)
        return data

    def share(self, file: int, size: int) -> int:
        """The address at which the program sees the first file that it was given."""
        self._send(_Operation.SHARE, wanted=size)
        rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", file)
        self._line.sendmsg([b"."], [rights], socket.MSG_NOSIGNAL)
        if not (address := self._reply()):
            raise UnrecordableError("the program cannot map the memory that it is to share")
        return address

    def read(self, address: int, size: int) -> bytes:
        self._send(_Operation.READ, address, wanted=size)
        return self._receive(self._reply())

    def read_as(self, layout: type[Layout], address: int) -> Layout:
        return cast(Layout, layout.from_buffer_copy(self.read(address, ctypes.sizeof(layout))))

    def read_word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def read_text(self, address: int) -> str:
        self._send(_Operation.READ_TEXT, address)
        return self._receive(self._reply()).decode(errors="backslashreplace")

    def proceed(self) -> int:
        """Makes the program's own call. The program gets the status of the last."""
        self._send(_Operation.PROCEED)
        return self._reply()

    @contextmanager
    def fragile(self) -> Iterator[None]:
        """If the block does not end well, the program stops rather than compute something else."""
        self._send(_Operation.FRAGILE, True)
        yield
        self._send(_Operation.FRAGILE, False)

    def finish(self, *, withheld: bool, is_dull: bool, falls_silent: bool) -> None:
        """The program goes on, and makes its call unless that was made or is `withheld`."""
        self._send(_Operation.FINISH, withheld, is_dull, falls_silent)

    def _send(
        self,
        operation: _Operation,
        *words: int,
        name: str = "",
        given: bytes | bytearray = b"",
        wanted: int = 0,
    ) -> None:
        padded = *words, *[0] * (_ARGUMENTS - len(words))
        request = _REQUEST.pack(operation, len(given), wanted, *padded, name.encode())
        self._line.sendall(request + given, socket.MSG_NOSIGNAL)

    def _reply(self) -> int:
        return int(_REPLY.unpack(self._receive(_REPLY.size))[0])

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self._line.recv(size - len(data), socket.MSG_WAITALL)):
                raise ConnectionResetError
            data += more
        return data


def _require(function: str, status: int) -> None:
    if status:
        raise UnrecordableError(f"the driver answers {function} with error {status}")
