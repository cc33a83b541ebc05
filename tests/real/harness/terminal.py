"""A program's terminal UI, with a test at the keyboard."""

import contextlib
import os
import pty
import re
import subprocess
import termios
import threading
from collections.abc import Callable
from typing import Self

from .waiting import wait_until
from .world import Argument, World

ESCAPE = "\x1b"
ENTER = "\r"
CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


class Terminal:
    """A context manager, which ends the program."""

    def __init__(self, world: World, *command: Argument) -> None:
        self._keyboard, device = pty.openpty()
        termios.tcsetwinsize(device, (40, 120))
        self._process = subprocess.Popen(
            command,
            stdin=device,
            stdout=device,
            stderr=device,
            env=world.env | {"TERM": "xterm-256color"},
            cwd=world.repo,
            start_new_session=True,
        )
        os.close(device)
        self._shown = bytearray()
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()
        os.close(self._keyboard)

    def press(self, keys: str, until: str) -> None:
        """Type once, and wait for this text to be shown."""
        self._shown.clear()
        os.write(self._keyboard, keys.encode())
        wait_until(lambda: until in self._text(), f"the terminal to show {until!r}")

    def press_until(self, key: str, condition: Callable[[], bool]) -> None:
        """A UI takes a key that closely follows others for part of a paste, so it is repeated."""

        def holds_or_press() -> bool:
            if not condition():
                os.write(self._keyboard, key.encode())
            return condition()

        wait_until(holds_or_press, "the key to take effect")

    def _text(self) -> str:
        return CONTROL_SEQUENCE.sub("", self._shown.decode(errors="replace"))

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(self._keyboard, 65536):
                self._shown.extend(data)
