"""Makes editable installs of the user's checkout import the workspace's code instead.

Python runs this at start-up, after the `.pth` files. It suits any Python 3.
"""

import json
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

HERE = os.path.dirname(__file__)
with open(os.path.join(HERE, "places.json"), encoding="utf-8") as places:
    CHECKOUT, WORKSPACE = json.load(places)


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


# An environment that lives in the checkout is not the project's code.
KEPT = [
    folder
    for folder in map(os.path.realpath, (sys.prefix, sys.base_prefix, WORKSPACE))
    if is_within(os.path.dirname(folder), CHECKOUT)
]


def relocate(path: str) -> str:
    real = os.path.realpath(path)
    if not is_within(real, CHECKOUT) or any(is_within(real, folder) for folder in KEPT):
        return path
    return WORKSPACE + real[len(CHECKOUT) :]


def relocate_finders() -> None:
    """Those of setuptools, and of `editables`, which Hatch and PDM use."""
    for name, module in list(sys.modules.items()):
        tables = []
        if name.startswith("__editable__"):
            tables = [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
        elif name == "editables.redirector":
            tables = [getattr(module.RedirectingFinder, "_redirections", {})]
        for table in tables:
            for key, old in table.items():
                table[key] = relocate(old) if isinstance(old, str) else list(map(relocate, old))


sys.path[:] = [relocate(path) for path in sys.path if path != HERE]
relocate_finders()

# The interpreter may have a module of this name, which this one would hide.
shadowed = PathFinder.find_spec("sitecustomize")
if shadowed and shadowed.loader:
    shadowed.loader.exec_module(module_from_spec(shadowed))
