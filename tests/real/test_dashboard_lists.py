"""The dashboard's list, search, form, usage and frame, in headless Chromium."""

import re
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import test_dashboard
from harness import call, hold, say, wait_until
from harness.script import Usage
from test_dashboard import press, see

browser = test_dashboard.browser
served = test_dashboard.served
claude = test_dashboard.claude
page = test_dashboard.page

PHONE = {"width": 340, "height": 640}


def demo(world, prompt, *flags):
    return world.errand("run", "--json", "-p", "demo", *flags, prompt).ok().json["task_id"]


def row(page, task_id):
    return page.locator(f"[id='task-{task_id}']")


def see_rows(page, *titles):
    def shown():
        rows = page.locator(".rows [role=option]").evaluate_all(
            "rows => rows.map(row => [+row.ariaPosInSet, row.querySelector('.title').textContent])"
        )
        return [title for _, title in sorted(rows)]

    wait_until(lambda: shown() == list(titles), f"the rows {titles}")


def field(page, label):
    return page.locator("form").get_by_label(label, exact=True)


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def open_form(page, prompt="Do it.", directory="~/project"):
    page.get_by_role("link", name="New task").click()
    page.get_by_role("checkbox", name="demo").wait_for()
    field(page, "Prompt").fill(prompt)
    field(page, "Directory").fill(directory)


def started(world, page):
    page.wait_for_url(re.compile("#/tasks/"))
    return world.result(page.url.rpartition("/")[2])


def is_uncovered(locator):
    """On the screen, with nothing over its middle."""
    return locator.evaluate(
        """each => {
            const {x, y, width, height} = each.getBoundingClientRect();
            return each.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )


def has_focus(locator):
    return locator.evaluate("each => each === document.activeElement")


def test_search_and_filters_find_tasks_and_stay_in_the_address(world, claude, page):
    world.write("~/other/project/file", "")
    claude.api.script(default=say("A heron did it."))
    claude.delegate("Find the race condition in the cache layer").ok()
    demo(world, "Überprüfe den Cache")
    demo(world, "Warm the cache", "--cwd", world.path("~/other/project"))
    search = page.get_by_label("Search tasks")

    for words in ("race cache", "heron", "claude", '"cache" -race*'):
        search.fill("überprüfe")
        see_rows(page, "Überprüfe den Cache")
        search.fill(words)
        see_rows(page, "Find the race condition in the cache layer")
    search.fill("cache")
    page.get_by_label("Provider").select_option("demo")
    see_rows(page, "Warm the cache", "Überprüfe den Cache")
    page.get_by_label("Project").select_option(label=f"project ({world.repo})")
    see_rows(page, "Überprüfe den Cache")

    see(page, "[role=option]", "Überprüfe").click()
    see(page, "h1", "Überprüfe")
    page.reload()
    see_rows(page, "Überprüfe den Cache")
    assert search.input_value() == "cache"
    assert page.get_by_label("Project").input_value() == str(world.repo)

    page.get_by_label("State", exact=True).select_option("failed")
    press(page, "Clear filters")
    wait_until(lambda: page.locator(".rows [role=option]").count() == 3)
    assert "?" not in page.url
    page.go_back()
    see_rows(page, "Überprüfe den Cache")


def test_turns_and_retries_show_as_related(world, claude, page):
    claude.api.script(default=say("Done."))
    first = claude.delegate("Fix the parser", "--keep").ok().json["task_id"]
    other = demo(world, "Something else")
    retry = world.errand("retry", "--json", other).ok().json["task_id"]
    second = claude.delegate("Now test it", f"--continue={first}").ok().json["task_id"]

    see(row(page, second), ".about", "↳ Fix the parser")
    see(row(page, retry), ".about", "↻ retry")
    assert page.locator(".rows .joined").get_attribute("id") == f"task-{retry}"
    row(page, second).click()
    see(page, ".rows .related", "Fix the parser")
    assert page.locator(".rows .related").count() == 2


def test_rows_go_after_gc_also_far_down_the_list(world, served, claude, page):
    served.add_history(tasks=900, events=1)
    with closing(sqlite3.connect(world.state_dir / "errand.db")) as store, store:
        store.execute("UPDATE tasks SET finished_at = 0 WHERE seq % 2 = 0 AND seq < 500")
    page.reload()

    def numbers():
        titles = page.locator(".rows .title").all_inner_texts()
        return [int(title.split()[-1]) for title in titles if title.startswith("Task number")]

    def has_reached_the_end():
        page.locator(".rows").evaluate("each => each.scrollTop = 1e9")
        return 1 in numbers()

    wait_until(has_reached_the_end)
    assert 2 in numbers()
    claude.api.script(held := hold("Working."))
    claude.start("Go on")
    held.wait_until_reached()
    assert world.errand("gc", "--json", "--older-than=1d").json["removed"] == 249
    wait_until(lambda: has_reached_the_end() and all(number % 2 for number in numbers()))

    world.errand("gc", "--older-than=0s").ok()
    see_rows(page, "Go on")


def test_the_form_starts_nothing_that_it_does_not_show(world, served, claude, page):
    claude.api.script(default=say("Done."))
    claude.configure(effort="low", task_cap={"usd": 7})
    world.write("CLAUDE.md", "Be brief.\n")
    world.write("README.md", "An uncommitted heron.\n")
    open_form(page)
    page.get_by_role("checkbox", name="claude_code").uncheck()
    press(page, "Start")
    see(page, "[role=alert]", "Tick at least one agent")
    assert not served.api("tasks")["tasks"]

    page.get_by_role("checkbox", name="claude_code").check()
    greys = page.locator("form [placeholder]").evaluate_all(
        "all => all.map(each => each.placeholder)"
    )
    assert set(greys) == {"", "low", "7", "2"}
    choose(page, "Write")
    field(page, "Check").fill("false")
    press(page, "Dry run")
    see(page, ".plans", "false")
    see(page, ".plans", "CLAUDE.md")
    choose(page, "Read")
    assert not page.locator(".plans .card").count()
    field(page, "Attach my changes").check()
    assert field(page, "Changes since").input_value() == "HEAD"
    press(page, "Start")

    result = started(world, page)
    assert (result["state"], result.get("check")) == ("succeeded", None)
    assert "+An uncommitted heron." in claude.api.requests[-1].text


def test_the_forms_options_reach_the_agent(world, served, claude, page):
    notes = world.write("~/notes dir/notes.txt", "The walrus is in the shed.\n")
    port = claude.api.server_port
    not_granted = f"import urllib.request as u; u.urlopen('{served.url}/health')"
    claude.api.script(
        call(claude.read_file(notes)),
        call(claude.fetch("localhost", "granted")),
        call(claude.shell(f'no_proxy= NO_PROXY= python3 -c "{not_granted}"')),
    )
    open_form(page)
    choose(page, "Ask me")
    field(page, "Keep the conversation").check()
    page.get_by_text("More options").click()
    field(page, "Network for commands").fill(f"packages, localhost:{port}")
    field(page, "More folders to read").fill("~/notes dir\n")
    field(page, "Allow web search").check()
    field(page, "Cap in dollars").fill("1.5")
    press(page, "Dry run")
    see(page, ".plans", "--max-budget-usd=1.5")
    see(page, ".plans", "WebSearch")
    press(page, "Start")

    see(page, ".waiting", "1 waiting")
    [task] = served.api("tasks")["tasks"]
    assert task["conversation_id"]
    assert claude.tripped == {"granted"}
    assert "The walrus is in the shed." in claude.api.requests[-1].text


def test_a_draft_outlives_back_a_reload_and_stray_keys(world, page):
    world.write("src/lib.rs", "")
    demo(world, "Earlier", "--cwd=src")
    page.keyboard.press("n")
    page.get_by_role("checkbox", name="demo").check()
    assert field(page, "Directory").input_value() == str(world.repo)
    page.get_by_role("checkbox", name="claude_code").uncheck()
    field(page, "Prompt").fill("Two\nlines")
    page.get_by_text("More options").click()
    field(page, "Timeout").fill("7m")
    choose(page, "No tools")
    for key in "uj/":
        page.keyboard.press(key)
    assert page.url.endswith("#/new")

    page.go_back()
    see(page, "main", "Watch your agents work")
    page.go_forward()
    page.reload()
    page.get_by_role("checkbox", name="demo", checked=True).wait_for()
    assert field(page, "Prompt").input_value() == "Two\nlines"
    assert field(page, "Timeout").is_visible()
    press(page, "Dry run")
    see(page, ".plans", "7m")
    page.keyboard.press("Control+Enter")
    assert started(world, page)["provider"] == "demo"
    page.go_back()
    assert field(page, "Prompt").input_value() == ""


def test_a_draft_keeps_the_directory_that_it_showed(world, page):
    demo(world, "Earlier")
    page.keyboard.press("n")
    page.get_by_role("checkbox", name="demo").wait_for()
    field(page, "Prompt").fill("Refactor this project")
    demo(world, "Elsewhere", "--cwd", world.write("~/other/file", "").parent)

    page.reload()

    page.get_by_role("checkbox", name="demo").wait_for()
    assert field(page, "Directory").input_value() == str(world.repo)


def test_ctrl_enter_in_the_search_box_starts_nothing(world, served, claude, page):
    claude.api.script(default=say("Done."))
    open_form(page, prompt="Half a thought")
    wait_until(page.get_by_role("button", name="Start").is_enabled)
    page.get_by_label("Search tasks").press("Control+Enter")

    field(page, "Prompt").fill("The whole thought")
    page.keyboard.press("Control+Enter")

    started(world, page)
    assert [task["description"] for task in served.api("tasks")["tasks"]] == ["The whole thought"]


def test_web_search_that_the_config_turns_on_is_ticked_and_locked(claude, page):
    claude.configure(web=True)
    open_form(page)
    page.get_by_text("More options").click()
    box = field(page, "Allow web search")
    assert box.is_checked() and box.is_disabled()
    press(page, "Dry run")
    see(page, ".plans", "WebSearch")

    page.get_by_role("checkbox", name="claude_code").uncheck()

    assert box.is_enabled() and not box.is_checked()


def test_a_refusal_of_what_the_fields_say_together_speaks_to_a_person(world, claude, page):
    def assert_refused_at(control, expected):
        press(page, "Dry run")
        alert = see(page, "form .field [role=alert]", expected)
        assert has_focus(control)
        assert not re.search("blank|the user|Ask for|cwd", alert.inner_text())

    world.write("~/plain/file", "")
    open_form(page, directory="~")
    directory = field(page, "Directory")
    choose(page, "Write")
    assert_refused_at(directory, "holds keys or logins")

    directory.fill("~/plain")
    field(page, "Attach my changes").check()
    assert_refused_at(directory, "not in a git work tree")
    directory.fill("~/project")
    assert_refused_at(field(page, "Changes since"), "no changes")

    field(page, "Attach my changes").uncheck()
    page.get_by_role("checkbox", name="claude_code").uncheck()
    page.get_by_role("checkbox", name="demo").check()
    assert_refused_at(page.locator("[name=access]").first, "or raise")


def test_a_refusal_shows_at_its_field_in_the_forms_words(world, claude, page):
    page.set_viewport_size({"width": 1000, "height": 500})
    open_form(page)
    page.get_by_text("More options").click()
    field(page, "Attach my changes").check()
    world.write("README.md", "Changed.\n")
    cases = [
        ("Prompt", " ", "Fill this in"),
        ("Directory", "", "Fill this in"),
        ("Directory", "project", "whole path"),
        ("Directory", "~/nowhere", "No such file"),
        ("Changes since", "nowhere", "nowhere"),
        ("Timeout", "soon", "is not a length of time"),
        ("Timeout", "0", "zero"),
        ("Effort", "mighty", "Choose one of"),
        ("Model", "-x", "not a valid model"),
        ("Cap in dollars", "-1", "0"),
        ("Network for commands", "packages localhost", "needs a port"),
        ("More folders to read", "~/nowhere", "No such file"),
    ]
    for label, wrong, expected in cases:
        control = field(page, label)
        right = control.input_value()
        control.fill(wrong)
        press(page, "Dry run")
        alert = see(page, "form [role=alert]", expected)
        assert control.get_attribute("aria-invalid") == "true", alert.inner_text()
        assert has_focus(control)
        assert is_uncovered(alert)
        assert not re.search("cwd|add_dir|JSON|openapi|column", alert.inner_text())
        control.fill(right)

    claude.configure(daily_cap={"usd": 0})
    press(page, "Start")
    assert is_uncovered(see(page, "form [role=alert]", "budget"))


def test_a_budget_shows_what_remains_and_exact_figures_on_request(claude, page):
    claude.configure(daily_cap={"tokens": 5_000_000}, task_cap={"usd": 1000})
    claude.api.script(say("Done.", usage=Usage(input=4_950_863, output=14)))
    claude.delegate("Spend").ok()
    page.keyboard.press("u")

    see(page, ".limit", "49.1K tokens left")
    see(page, ".limit", "4.95M of 5M spent")
    choose(page, "Exact")
    see(page, ".limit", "49,123 tokens left")
    see(page, ".limit", "4,950,877 of 5,000,000 spent")
    see(page, ".totals", "4,950,877")


@pytest.mark.parametrize("days_off", [-2, 2])
def test_days_are_the_servers(world, served, claude, page, days_off):
    world.env["TZ"] = "<+14>-14"
    served.kill()
    served.start()
    claude.api.script(say("Done."))
    claude.delegate("Spend").ok()
    there = datetime.now(UTC) + timedelta(hours=14)
    today = f"{there:%b} {there.day}"
    page.clock.set_system_time(time.time() + days_off * 86_400)
    page.keyboard.press("u")

    choose(page, "Tokens")
    page.get_by_role("img", name=f"{today}: 110, 1 task").wait_for()
    assert page.locator(".bars > div").last.get_attribute("aria-label").startswith(today)
    choose(page, "Table")
    see(page, ".figures tr:has-text('110')", today)


def test_usage_follows_a_reset_that_no_event_tells_of(world, page):
    demo(world, "hello")
    page.keyboard.press("u")
    see(page, ".figures", "demo")
    with closing(sqlite3.connect(world.state_dir / "errand.db")) as store, store:
        store.execute(
            "INSERT INTO plan_windows VALUES ('demo', 'five_hour', 100, ?, 1, NULL)",
            [int(time.time() + 6) * 1000],
        )
    choose(page, "7 days")
    see(page, ".limit", "Out of quota")
    page.locator(".limit").wait_for(state="detached")


def test_every_view_recovers_from_an_outage(world, served, page):
    open_form(page)
    served.kill()
    see(page, ".outage", "may be out of date")
    press(page, "Start")
    see(page, "[role=alert]", "errand is not answering")
    served.start()
    see(page, ".connection", "Live")
    assert "not answering" not in page.locator("body").inner_text()

    # Views that are opened meanwhile fill in afterwards.
    for link, selector in (("Usage", ".figures"), ("New task", ".choices")):
        served.kill()
        see(page, ".outage", "may be out of date")
        page.get_by_role("link", name=link).click()
        demo(world, f"Before {link}")
        served.start()
        see(page, selector, "demo")
    see_rows(page, "Before New task", "Before Usage")


def test_a_waiting_task_shows_on_every_page_and_in_a_hidden_tab(world, served, claude, page):
    def set_hidden(is_hidden):
        page.evaluate(
            """value => {
                Object.defineProperty(document, 'hidden', {value, configurable: true});
                document.dispatchEvent(new Event('visibilitychange'));
            }""",
            is_hidden,
        )

    def see_title(pattern):
        wait_until(lambda: re.fullmatch(pattern, page.title()), f"the title {pattern}")

    claude.configure(approvals="ask", approval_timeout="20m")
    claude.api.script(call(claude.fetch("127.0.0.1", "yes")), say("Done."))
    other = demo(world, "Another task")
    page.clock.set_system_time(time.time() + 3600)
    set_hidden(True)
    task = claude.start("Fetch the notes")
    see_title(r"1 waiting, 1\dm \d+s left · errand")
    set_hidden(False)

    for address, name in (
        ("usage", "Usage"),
        (f"tasks/{other}", "Another task"),
        ("new", "New task"),
    ):
        page.goto(f"{served.url}/agents#/{address}")
        see_title(rf"1 waiting, 1\dm \d+s left · {name} · errand")
        assert is_uncovered(see(page, ".bar .waiting", "Fetch the notes"))
    before = page.title()
    wait_until(lambda: page.title() != before, "the time to run")
    page.locator(".bar .waiting").click()
    see(page, "h1", "Fetch the notes")
    page.keyboard.press("u")
    see(page, "h1", "Usage")
    page.keyboard.press("w")
    see(page, "h1", "Fetch the notes")

    world.errand("cancel", task)
    see_title("Fetch the notes · errand")
    assert page.locator(".bar .waiting").is_hidden()


def test_the_pages_fit_a_phone(world, claude, page):
    def assert_fits():
        too_wide = page.evaluate(
            """() => [...document.querySelectorAll('body *:not(.figures *)')]
                .filter(each => each.checkVisibility() && !each.closest('.about'))
                .filter(each => each.getBoundingClientRect().right > innerWidth + 0.5)
                .map(each => each.outerHTML.slice(0, 80))"""
        )
        assert not too_wide
        assert all(is_uncovered(link) for link in page.locator(".bar a:visible").all())

    page.set_viewport_size(PHONE)
    top = page.locator(".frame").bounding_box()["y"]
    claude.configure(approvals="ask", daily_cap={"tokens": 5_000_000})
    claude.api.script(call(claude.fetch("127.0.0.1", "yes")))
    claude.start("A long title " * 10)
    see(page, ".waiting", "left")
    see(page, "[role=option]", "A long title")
    assert page.locator(".frame").bounding_box()["y"] == top
    assert_fits()

    page.get_by_role("link", name="Usage").click()
    choose(page, "Project")
    see(page, ".figures", str(world.repo))
    assert_fits()
    open_form(page)
    page.get_by_text("More options").click()
    assert is_uncovered(page.get_by_role("button", name="Start"))
    press(page, "Dry run")
    see(page, ".plans", "would run")
    assert_fits()


@pytest.mark.parametrize("size", [{"width": 1400, "height": 800}, PHONE], ids=["desk", "phone"])
def test_the_keyboard_alone_finds_opens_and_starts_a_task(world, page, size):
    def tab_to(locator):
        for _ in range(40):
            if has_focus(locator):
                assert is_uncovered(locator)
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reached {locator}")

    page.set_viewport_size(size)
    for prompt in ("First heron", "A walrus", "Second heron"):
        demo(world, prompt)
    page.keyboard.press("u")
    see(page, "h1", "Usage")
    page.keyboard.press("/")
    page.keyboard.type("heron")
    see_rows(page, "Second heron", "First heron")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    see(page, "h1", "First heron")
    assert page.evaluate("!!document.activeElement.closest('main')")

    page.keyboard.press("n")
    page.get_by_role("checkbox", name="demo").wait_for()
    page.keyboard.type("By keyboard")
    for name in ("claude_code", "demo"):
        tab_to(page.get_by_role("checkbox", name=name))
        page.keyboard.press("Space")
    tab_to(page.get_by_text("More options"))
    page.keyboard.press("Enter")
    tab_to(field(page, "More folders to read"))
    start = page.get_by_role("button", name="Start")
    tab_to(start)
    wait_until(start.is_enabled)
    page.keyboard.press("Enter")
    assert started(world, page)["provider"] == "demo"


def test_a_role_and_retries_reach_the_agent_and_usage_counts_the_verdict(world, claude, page):
    role = (
        "---\ndescription: Mends things\nprovider: claude_code\nmodel: haiku\naccess: write\n---\n"
    )
    world.write("~/.config/errand/roles/mender.md", f"{role}Speak like a heron.\n")
    world.configure(default_provider="demo")
    claude.api.script(default=test_dashboard.edit(claude, "new.txt", "New.\n"))
    open_form(page)
    field(page, "Role").select_option("mender")
    see(page, "form", "The default is Write")
    assert field(page, "Model").get_attribute("placeholder") == "haiku"
    assert page.locator(".choice:has(:checked)").all_inner_texts() == ["claude_code"]
    field(page, "Check").fill("false")
    field(page, "Retries").fill("0")
    press(page, "Start")

    result = started(world, page)
    assert "haiku" in result["model"]
    assert "Speak like a heron." in claude.api.requests[0].text
    assert len(claude.api.requests) == 2
    see(row(page, result["task_id"]), ".about", "check failed")

    passed = claude.delegate("Again", "--access=write", "--check=true").ok().json["task_id"]
    claude.delegate("Once more", "--access=write").ok()
    world.errand("apply", passed).ok()
    page.get_by_role("link", name="Usage").click()
    see(page, ".figures thead", "Changes applied")
    cells = see(page, ".figures tr:has-text('1 of 3')", "claude_code").locator("td")
    assert cells.all_inner_texts()[-2:] == ["1 of 2", "1 of 3"]


def test_the_form_starts_a_review_of_what_it_shows(world, served, claude, page):
    claude.api.script(held := hold())
    open_form(page, prompt="A prompt that is left behind")
    choose(page, "Write")
    choose(page, "Review")
    field(page, "Focus").fill("Look for herons")
    field(page, "Base").fill("nowhere")
    press(page, "Start")
    see(page, "form [role=alert]", "nowhere")
    assert has_focus(field(page, "Base"))
    field(page, "Base").fill("")
    press(page, "Start")
    assert "`" not in see(page, "form [role=alert]", "no changes").inner_text()

    world.write("src/staged.txt", "A staged walrus.\n")
    world.write("other.txt", "A walrus elsewhere.\n")
    world.git("add", "--all")
    world.write("src/loose.txt", "A loose walrus.\n")
    field(page, "Only what is staged").check()
    field(page, "Only these paths").fill("src")
    press(page, "Dry run")
    see(page, ".plans", "claude_code would run")
    assert not served.api("tasks")["tasks"]
    press(page, "Start")

    see(page, "h1", "Review: Look for herons")
    held.wait_until_reached()
    sent = claude.api.requests[0].text
    assert "+A staged walrus." in sent
    assert not re.search("elsewhere\\.|loose walrus|left behind", sent)
    assert served.api("tasks")["tasks"][0]["access"] == "read"
