"""Takes docs/dashboard.png, with the real agents on scripted models.

ERRAND_BIN=target/debug/errand tests/real/offline python3 tests/real/dashboard_picture.py
"""

import json
from pathlib import Path

from harness import World, call, hold, say
from harness.served import Served, chromium

PICTURE = Path(__file__).resolve().parents[2] / "docs/dashboard.png"
FIXED = "def discounted(price): return price - price * 0.1"
ANSWER = f"""## The rate was 10, not 0.1

`discounted()` took off ten times the price. It now reads:

```python
{FIXED}
```

| Price | Before | Now |
|---|--:|--:|
| 100 | -900 | 90 |
"""
FINDING = {
    "path": "cart.py",
    "line": 1,
    "severity": "high",
    "title": "The price turns negative",
    "detail": "test_cart.py fails on this line.",
}
SHORTEN_HOME = """home => {
  const holders = [...document.querySelectorAll("body *")].reverse();
  for (const element of holders) {
    if (element.textContent.includes(home)) {
      element.textContent = element.textContent.replaceAll(home, "~");
    }
  }
}"""


def make_shop(world: World) -> None:
    world.repo = world.path("~/shop")
    world.write("cart.py", "def discounted(price): return price\n")
    world.write("test_cart.py", "from cart import discounted\nassert discounted(100) == 90\n")
    world.write(".gitignore", "__pycache__\n")
    world.git("init")
    world.commit()
    world.write("cart.py", "def discounted(price): return price - price * 10\n")


def run_tasks(world: World) -> str:
    """Returns the id of the task to show."""
    claude, codex, copilot = map(world.agent, ("claude_code", "codex", "copilot"))
    copilot.api.script(say("Nowhere: `discounted()` does not round."))
    copilot.delegate("Where are prices rounded?").ok()

    review = {"summary": "The discount is wrong.", "findings": [FINDING]}
    codex.api.script(say(json.dumps(review)), running := hold("Looking."))
    world.errand("review", "-p", "codex").ok()

    claude.api.script(
        call(claude.read_file(world.path("cart.py"))),
        call(claude.shell("sed -i 's/\\* 10/* 0.1/' cart.py")),
        say(ANSWER),
    )
    check = "--check=python3 test_cart.py"
    claude.delegate("Fix the discount", "--access=write", check, "--id=fix").ok()

    codex.start("List the untested cases")
    running.wait_until_reached()
    return "fix"


with chromium() as browser, World() as world:
    make_shop(world)
    task = run_tasks(world)
    served = Served(world)
    page = browser.new_page(viewport={"width": 1280, "height": 740})
    page.goto(served.sign_in_link())
    page.locator(".connection", has_text="Live").wait_for()
    page.goto(world.errand("show", "--json", task).json["dashboard_url"])
    page.locator(".said.text table").wait_for()
    page.get_by_role("button", name="Apply", exact=True).click(trial=True)
    page.mouse.move(0, 0)
    page.evaluate(SHORTEN_HOME, str(world.home))
    page.screenshot(path=PICTURE, animations="disabled")
