"""In a copy at another path, an editable install never brings in the user's own code."""

import subprocess
import sys

import pytest

from harness import call
from harness.systems import SYSTEMS


@pytest.mark.parametrize("system", [SYSTEMS["no-namespaces"]], ids=["landlock"])
@pytest.mark.parametrize("module", ["app/src/package/__init__.py", "app/single.py"])
def test_a_check_tests_the_copy_or_fails(world, module):
    agent = world.agent("codex")
    world.write(".gitignore", ".venv\n__pycache__\n")
    world.write(module, "print('old', 'code')\n")
    environment = world.path("app/.venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "own.pth").write_text(f"{world.path('app')}\n{world.path('app/src')}\n")
    statement = "import package" if "package" in module else "import single"
    # This leaves the compiled module in the checkout.
    subprocess.run([environment / "bin/python", "-Ic", statement], check=True)
    agent.api.script(call(agent.shell(f"echo \"print('newer', 'code')\" > {module}")))
    python = f"app/.venv/bin/python -c '{statement}'"
    check = f"{python}; PYTHONPATH=tests {python} || {python.replace('-c', '-Ic')}"

    result = agent.delegate("Edit", "--access=write", "--check", check).json["check"]

    assert "newer code" in result["output"] and "old code" not in result["output"]
    assert result["state"] == "failed"
