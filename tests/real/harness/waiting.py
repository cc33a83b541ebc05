"""Waiting on conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, because it only bounds a test that is already failing.
PATIENCE = 120.0


def wait_until(condition: Callable[[], T | None], what: str = "", timeout: float = PATIENCE) -> T:
    """Return the first true value of `condition`, or fail saying `what` was awaited."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or condition}")
        time.sleep(0.02)
    return value
