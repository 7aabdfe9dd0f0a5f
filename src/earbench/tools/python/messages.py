"""How a supervised child process and its parent talk: pickles, each preceded by its length."""

import socket
from dataclasses import dataclass

_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Notice:
    """Sent by a child before its answer, to restart the clock of its time limit.

    While `is_loading`, the limit is the one for loading. `done` of `total` steps are finished.
    """

    is_loading: bool = False
    done: int = 0
    total: int = 0


def send(connection: socket.socket, message: bytes) -> None:
    """Send one message."""
    connection.sendall(len(message).to_bytes(_LENGTH_BYTES) + message)


def receive(connection: socket.socket) -> bytearray:
    """Return the next message and read nothing beyond it, or raise `EOFError`."""
    return _read(connection, int.from_bytes(_read(connection, _LENGTH_BYTES)))


def _read(connection: socket.socket, size: int) -> bytearray:
    content = bytearray(size)
    unfilled = memoryview(content)
    while unfilled:
        count = connection.recv_into(unfilled)
        if not count:
            raise EOFError
        unfilled = unfilled[count:]
    return content
