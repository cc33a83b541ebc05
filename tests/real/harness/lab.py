"""Where the pinned install is, as `tests/real/offline` passes it on."""

import json
import os
from pathlib import Path

PINS = Path(__file__).parent.parent / "pins"


def location(variable: str) -> Path:
    if "ERRAND_SCRATCH" not in os.environ:
        raise RuntimeError("real agents run only under tests/real/run or tests/real/offline")
    return Path(os.environ[variable])


def pinned_program(folder: str, name: str) -> Path:
    program = location("ERRAND_LAB") / folder / "node_modules/.bin" / name
    if not program.exists():
        raise FileNotFoundError(f"{program} is missing: delete {folder}/ there and run again")
    return program


def pinned_version(folder: str, package: str) -> str:
    return json.loads((PINS / folder / "package.json").read_text())["dependencies"][package]
