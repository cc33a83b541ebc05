"""docs/tutorial.md, typed as it stands. With `--write-tutorial`, the page takes the new output."""

import json
import re
from pathlib import Path

from harness import ToolCall, call, say
from test_parents import converse, tool

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
FIXED = "def discounted(price): return price - price * 0.1"


def review(severity, title, detail):
    finding = {"path": "cart.py", "line": 1, "severity": severity, "title": title, "detail": detail}
    answer = {"summary": "The discount is wrong, and the test fails.", "findings": [finding]}

    def reply(request):
        if "StructuredOutput" in request.tools:
            return call(ToolCall("StructuredOutput", answer))
        return say(json.dumps(answer))

    return reply


def without_figures(text):
    """Ids, versions, times and sizes differ from run to run."""
    return re.sub(r" +", " ", re.sub(r"\b[0-9a-f]*\d[0-9a-f.,]*( [KM]iB)?", "0", text))


def test_each_command_prints_what_the_page_shows(world, request):
    claude, codex = world.agent("claude_code"), world.agent("codex")
    by_claude = review("high", "Ten percent is 0.1, not 10", "A price of 100 becomes -900.")
    claude.api.script(
        by_claude,
        call(claude.shell(f"echo '{FIXED}' > cart.py")),
        say("The rate is now 0.1, so a price of 100 becomes 90."),
        by_claude,
    )
    codex.api.script(review("high", "The price turns negative", "test_cart.py fails on this line."))
    world.write("~/.local/bin/.keep", "").with_name("errand").symlink_to(world.binary)
    world.env["PATH"] += f":{world.home}/.local/bin"
    lab = str(Path(claude.program).parent)
    shop = world.path("~/shop")

    def type_in(step):
        done = world.run(
            "sh", "-c", f"exec 2>&1; {step[1]}", cwd=shop if shop.exists() else world.home
        )
        printed = done.ok().stdout.replace(str(world.home), "~").replace(lab, "/usr/local/bin")
        return f"$ {step[1]}\n{printed.replace(str(world.binary), '~/.local/bin/errand')}"

    page = PAGE.read_text()
    typed = STEP.sub(type_in, page)
    if request.config.getoption("write_tutorial"):
        PAGE.write_text(page := typed)

    assert without_figures(typed) == without_figures(page)
    assert world.git("-C", shop, "show", "fixed:cart.py").strip() == FIXED
    world.repo = shop
    [found] = converse(codex, tool(codex, "review", providers=["claude_code"]))
    assert "Ten percent is 0.1" in found and "untrusted" in found
