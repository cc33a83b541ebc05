"""The dashboard in headless Chromium, with real Claude Code doing the tasks."""

import re
from urllib.error import HTTPError

import pytest

from harness import call, hold, say
from harness.served import Served, chromium
from harness.waiting import PATIENCE

MARKUP = "<img src=x onerror=alert(1)><b>bold &amp; more"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def served(world):
    return Served(world)


@pytest.fixture
def claude(world):
    return world.agent("claude_code")


@pytest.fixture
def page(browser, served):
    """Signed in. No script error, breach of the content policy or outside request is let pass."""
    with browser.new_context(viewport={"width": 1400, "height": 800}) as context:
        page, errors, requests = context.new_page(), [], []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda line: "Failed to load" in line.text or errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(served.sign_in_link())
        see(page, ".connection", "Live")
        yield page
        assert not errors
        assert all(url.startswith(f"{served.url}/") for url in requests)


def see(page, selector, text):
    found = page.locator(selector, has_text=text).first
    found.wait_for()
    return found


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def edit(claude, name, content):
    """A step that writes a file in whichever worktree the task has."""

    def step(request):
        if request.tool_results:
            return say("Edited.")
        directory = re.search(r"The task's directory is (\S+)\. ", request.text)[1]
        return call(claude.write_file(f"{directory}/{name}", content))

    return step


def test_signing_in_leaves_no_secret_in_the_history(world, served, browser, page):
    see(page, ".task-list", "No tasks yet")
    link = served.sign_in_link()
    with browser.new_context() as stranger:
        other = stranger.new_page()
        other.goto(f"{served.url}/agents")
        see(other, "main", "errand serve --open")
        other.goto(link)
        see(other, ".connection", "Live")
        history = stranger.new_cdp_session(other).send("Page.getNavigationHistory")["entries"]
        assert not [entry for entry in history if "sign-in" in entry["url"]]
        assert not stranger.cookies()

        world.errand("token", "--rotate").ok()
        other.reload()
        see(other, "main", "Sign in to errand")
        other.goto(link)
        see(other, "main", "has been used or has expired")


def test_a_task_streams_in_across_a_restart_then_is_cancelled_and_retried(
    world, served, claude, page
):
    first = hold("Reading it.", reasoning="Where to start?", calls=(claude.read_file("README.md"),))
    second = hold("Half of it.")
    claude.api.script(first, call(claude.write_file("a.txt", "")), second, say("All of it."))
    task_id = claude.start("Summarise the project.")

    see(page, "[role=option]", "Summarise the project.").click()
    see(page, ".prompt", "Summarise the project.")
    see(page, ".reasoning", "Where to start?")
    see(page, ".said.text", "Reading it.")
    see(page, ".pulse", "Last activity")

    served.kill()
    see(page, ".connection", "Reconnecting")
    first.release()
    second.wait_until_reached()
    served.start()
    see(page, ".said.text", "Half of it.")
    assert page.locator(".said.text").all_inner_texts() == ["Reading it.", "Half of it."]
    see(page, ".call[data-end=completed]", "README.md").click()
    see(page, ".call pre", "A project to work in.")
    see(page, ".call[data-denied]", "Write")

    press(page, "Cancel")
    see(page, ".heading .badge", "cancelled")
    see(page, "[role=option]", "cancelled")
    second.wait_for_hang_up()
    press(page, "Retry")
    see(page, ".said.text", "All of it.")
    assert task_id not in page.url
    page.keyboard.press("j")
    see(page, ".side", task_id)


def test_a_busy_transcript_is_followed_with_no_gap_or_repeat(world, claude, page):
    text = "".join(f"line {number}\n" for number in range(4000))
    claude.api.script(
        waiting := hold("Ready.", calls=(claude.read_file("README.md"),)), say(text, chunks=4000)
    )
    page.goto(world.errand("show", "--json", claude.start("Count.")).json["dashboard_url"])
    see(page, ".said.text", "Ready.")
    waiting.release()

    see(page, ".state", "succeeded")
    assert page.locator(".said.text").last.text_content() == text
    assert page.locator(".state").last.bounding_box()["y"] < page.viewport_size["height"]


def test_markup_stays_text_and_a_diff_is_applied(world, served, claude, page):
    name = f"{MARKUP}.txt"
    claude.api.script(edit(claude, name, f"{MARKUP}\n"), say(MARKUP))
    page.goto(claude.delegate(MARKUP, "--access=write").ok().json["dashboard_url"])

    for place in ("h1", "[role=option]", ".prompt", ".said.text"):
        see(page, place, MARKUP)
    assert not page.locator(".frame img, .frame b").count()
    with page.expect_download() as download:
        press(page, "answer")
    assert download.value.path().read_text() == MARKUP
    see(page, ".tabs a", "Changes").click()
    see(page, ".file-name", name)
    see(page, ".line.added", MARKUP)
    assert not page.locator(".frame img, .frame b").count()

    world.write(name, "Mine.\n")
    press(page, "Apply")
    see(page, "[role=alert]", name)
    world.path(name).unlink()
    press(page, "Apply")
    see(page, "[role=status]", "Applied 1 file")
    see(page, ".side", "applied")
    assert world.path(name).read_text() == f"{MARKUP}\n"


def test_the_form_starts_attempts_that_are_compared_and_show_in_usage(world, claude, page):
    claude.configure(daily_cap={"usd": 40})
    world.configure(routes={"again": {"providers": ["claude_code"]}})
    claude.api.script(default=edit(claude, "README.md", "Better.\n"))
    world.path("README.md").unlink()

    page.keyboard.press("n")
    page.get_by_label("Prompt").fill("Improve it.")
    for name in ("claude_code", "again"):
        page.get_by_role("checkbox", name=name).check()
    page.get_by_role("radio", name="Write").check()
    page.get_by_label("Check", exact=True).fill("grep Better README.md")
    press(page, "Start")
    see(page, "[role=alert]", "Fill this in")
    page.get_by_label("Directory").fill("~/project")
    page.get_by_text("More options").click()
    page.get_by_label("Cap in dollars").fill("12")
    press(page, "Dry run")
    see(page, ".plans", "claude_code would run")
    see(page, ".plans", "--max-budget-usd=12")
    assert not claude.api.requests

    press(page, "Start")
    first, second = (page.locator(".attempts article").nth(at) for at in (0, 1))
    for attempt in (first, second):
        see(attempt, ".card", "passed")
        see(attempt, ".line.added", "Better.")
    page.on("dialog", lambda dialog: dialog.accept())
    press(first, "Discard")
    see(first, ".card", "discarded")
    press(second, "Apply")
    see(second, ".card", "applied")
    assert world.path("README.md").read_text() == "Better.\n"

    page.keyboard.press("u")
    see(page, ".limit", "of $40.00")
    assert see(page, "tbody tr", "claude_code").locator("td").last.inner_text() == "1 of 2"
    page.get_by_role("radio", name="Tokens").check()
    page.get_by_role("img", name="440, 2 tasks").wait_for()


def test_100_000_tasks_and_events_keep_the_page_small(served, page):
    served.add_history(tasks=100_000, events=100_000)
    page.goto(f"{served.url}/agents#/tasks/old-100000")
    page.reload()

    def steps():
        text = page.locator(".blocks").inner_text()
        return [int(step) for step in re.findall(r"step (\d+)\.", text)]

    def scroll_until(selector, to, has_arrived):
        while not has_arrived():
            page.locator(selector).evaluate(f"each => each.scrollTop = {to}")
            shown = steps()
            assert shown == list(range(shown[0], shown[-1] + 1))
            assert page.locator("*").count() < 4000

    see(page, ".blocks", "step 100000.")
    scroll_until(".scroller", 0, lambda: steps()[0] < 96_000)
    assert 100_000 not in steps()
    press(page, "↑ Start")
    see(page, ".call", "step 1.")
    scroll_until(".scroller", 10**9, lambda: steps()[-1] > 4000)
    press(page, "↓ Latest")
    see(page, ".blocks", "step 100000.")

    def oldest_row():
        return min(int(text.split()[-1]) for text in page.locator(".title").all_inner_texts())

    scroll_until(".rows", 10**9, lambda: oldest_row() < 99_000)
    assert page.get_by_role("listbox").get_by_role("option").count() < 50
    page.keyboard.press("/")
    page.keyboard.type("number 31415")
    see(page, "[role=option]", "Task number 31415")
    page.get_by_label("State", exact=True).select_option("failed")
    see(page, ".task-list", "No matching task")


def test_a_person_approves_and_denies_and_the_token_cannot_approve(world, served, claude, page):
    claude.configure(approvals="ask")
    claude.api.script(call(claude.fetch("127.0.0.1", "yes")), call(claude.fetch("localhost", "no")))
    task = claude.start("Fetch")
    page.goto(f"{served.url}/agents#/tasks/{task}")

    asked = see(page, ".request", "host: 127.0.0.1")
    request = served.api(f"tasks/{task}")["pending"][0]["request_id"]
    with pytest.raises(HTTPError, match="403") as refusal:
        served.api(f"tasks/{task}/requests/{request}/approve", {})
    refusal.value.close()
    press(asked, "Approve")
    press(see(page, ".request", "host: localhost"), "Deny")

    assert (world.result(task)["state"], claude.tripped) == ("succeeded", {"yes"})
