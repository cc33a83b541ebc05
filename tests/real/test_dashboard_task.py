"""A task's page in headless Chromium, with real agents doing the tasks."""

import json
from urllib.parse import urlsplit

import pytest

import test_dashboard
from harness import ToolCall, call, fail, hold, say, wait_until
from test_dashboard import MARKUP, press, see

browser = test_dashboard.browser
served = test_dashboard.served
claude = test_dashboard.claude
page = test_dashboard.page

PHONE = {"width": 360, "height": 640}
WRITE = "--access=write"
ASK = "--approvals=ask"

ANSWER = f"""# The cache

It has **two** faults in `get()`; see [the notes](https://example.com/notes) and
[the source](src/cache.rs).

| Fault | Line |
|---|--:|
| Stale read | 12 |

- [x] Found
- [ ] Fixed

```rust
fn get(key: &str) -> Option<u32> {{ None }} // <b>
```

{MARKUP}

![pixel](https://example.com/pixel.png) [run](javascript:alert(1))
"""


@pytest.fixture
def visit(page, served):
    return lambda task, tab="": page.goto(f"{served.url}/agents#/tasks/{task}{tab}")


def changed_by(claude, command, *flags):
    """The id of a finished `write` task that ran this."""
    claude.api.script(call(claude.shell(command)), say("Done."))
    result = claude.delegate("Change it.", WRITE, *flags).json
    assert result["state"] == "succeeded", result
    return result["task_id"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def is_in_view(locator):
    """On the screen, with nothing over its middle."""
    return locator.evaluate(
        """each => {
            const {x, y, width, height} = each.getBoundingClientRect();
            return each.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )


def tab_to(page, locator):
    for _ in range(60):
        if locator.evaluate("each => each === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {locator}")


def posts_of(page):
    """The last part of the address of each POST from here on."""
    posts = []

    def note(request):
        if request.method == "POST":
            posts.append(urlsplit(request.url).path.rpartition("/")[2])

    page.on("request", note)
    return posts


def slow_time(page):
    """However slow the test is, no more than a slow double click passes for the page."""
    page.evaluate(
        """() => {
            const plain = setTimeout;
            window.setTimeout = (work, ms) => (ms > 450 ? 0 : plain(work, ms));
        }"""
    )


def click_at_once(page, name):
    """As a hand does, and without Playwright's wait until the button is enabled."""
    box = button(page, name).bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def settled(page, name):
    button(page, name).click(trial=True)
    return button(page, name)


def question(text, **descriptions):
    options = [{"label": label, "description": about} for label, about in descriptions.items()]
    return {"header": "Choice", "question": text, "options": options}


def open_tab(page, name):
    page.locator(f".tabs [data-tab={name}]").click()
    page.locator(f".tabs [data-tab={name}][aria-current]").wait_for()


def follow_up(page, text):
    """The id of the next turn, once that has ended."""
    before = page.url
    page.get_by_label("Message").fill(text)
    press(page, "Follow up")
    page.wait_for_url(lambda url: url != before)
    see(page, "h1", text)
    button(page, "Retry").wait_for()
    return page.url.rpartition("/")[2]


def asking(world, fake_agent, **texts):
    """The id of a task that asks to use each of these tools, with its text."""
    fake = {"command": [str(fake_agent), "claude"], "state_dirs": ["~/.fake"]}
    world.path("~/.fake").mkdir()
    world.configure(providers={"claude_code": fake})

    def request(name, text):
        use = {"subtype": "can_use_tool", "tool_name": name, "tool_use_id": name}
        ask = {"type": "control_request", "request_id": name}
        return {"send": ask | {"request": use | {"input": {"text": text}}}}

    script = json.dumps([*(request(*each) for each in texts.items()), {"await": "never"}])
    started = world.errand("run", "--json", "--background", "-p", "claude_code", ASK, script)
    return started.ok().json["task_id"]


def test_no_button_that_appears_as_a_task_ends_takes_a_click(world, claude, page, visit):
    claude.api.script(call(claude.shell("echo half > half")), working := hold("Working."))
    visit(claude.start("Work.", WRITE))
    working.wait_until_reached()
    see(page, ".said.text", "Working.")
    cancel, posts = settled(page, "Cancel"), posts_of(page)
    slow_time(page)

    cancel.click()
    for name in ("Apply", "Retry", "Discard"):
        click_at_once(page, name)
    button(page, "Apply").press("Enter")

    see(page, ".heading .badge", "cancelled")
    assert posts == ["cancel"]
    assert not world.path("half").exists()


def test_a_double_click_on_apply_does_nothing_more(world, claude, page, visit):
    visit(changed_by(claude, "echo new > new"))
    apply, posts = settled(page, "Apply"), posts_of(page)
    slow_time(page)

    apply.click()
    click_at_once(page, "Undo")

    see(page, ".side", "applied")
    assert posts == ["apply"]
    assert world.path("new").exists()


def ask_twice(claude):
    """Two commands' hosts wait at once."""
    hosts = (claude.fetch("127.0.0.1", "first"), claude.fetch("localhost", "second"))
    both = " & ".join(host.arguments["command"] for host in hosts)
    claude.api.script(call(claude.shell(f"{both}; wait")), say("Done."))
    return claude.start("Fetch.", ASK)


def test_a_double_click_on_approve_grants_one_request(world, served, claude, page, visit):
    visit(task := ask_twice(claude))
    see(page, ".pager", "1 of 2")
    approve, posts = settled(page, "Approve"), posts_of(page)
    slow_time(page)

    approve.click()
    page.locator(".pager", has_text="of 2").wait_for(state="detached")
    click_at_once(page, "Approve")

    wait_until(lambda: claude.tripped, "the first host to be reached")
    [left] = served.api(f"tasks/{task}")["pending"]
    assert posts == ["approve"]
    world.errand("deny", task, left["request_id"]).ok()
    see(page, ".side section:has(h2:text('Refused hosts'))", left["detail"].split("host: ")[1][:9])


def test_a_button_that_is_pushed_under_the_pointer_takes_no_click(world, claude, page, visit):
    visit(task := changed_by(claude, "echo new > new"))
    before, posts = settled(page, "Apply").bounding_box(), posts_of(page)
    slow_time(page)

    claude.api.script(say("Nothing more."))
    claude.delegate("More?", "--continue", task).ok()
    see(page, ".relatives", "Turn 2")
    assert button(page, "Apply").bounding_box() != before
    click_at_once(page, "Apply")

    see(page, ".side", "1 file")
    assert not posts


def test_a_task_is_steered_followed_up_forked_and_retried(world, claude, page, visit):
    first, second = hold("One"), hold("Two")
    claude.api.script(first, second, say("Three"), say("Four"), say("Five"), say("Six"))
    visit(task := claude.start("Count.", "--keep"))
    message = page.get_by_label("Message")
    first.wait_until_reached()

    message.fill(steering := "In French\n" + "and slowly, " * 30 + "please.")
    settled(page, "Send")
    message.press("Enter")
    assert see(page, ".sent", "In French").inner_text() == steering
    first.release()
    second.wait_until_reached()
    assert "In French" in claude.api.last.text
    message.fill("Enough now")
    press(page, "Interrupt")
    see(page, ".heading .badge", "succeeded")
    assert "Enough now" in claude.api.last.text

    message.fill("And then?")
    page.reload()
    page.get_by_label("Access").select_option("write")
    message.press("End")
    message.press("Shift+Enter")
    message.press_sequentially("Go on.")
    settled(page, "Follow up")
    message.press("Enter")
    see(page, ".said.text", "Four")
    assert "And then?\nGo on." in claude.api.last.text
    assert "In French" in claude.api.last.text
    see(page, ".relatives [aria-current]", "Turn 2")
    see(page, ".turn", "Three")
    see(page, ".side", "write")
    assert message.evaluate("each => each === document.activeElement && each.value === ''")

    see(page, ".heading .badge", "succeeded")
    see(page, ".relatives a", "Turn 1").click()
    button(page, "Fork").wait_for()
    assert page.url.endswith(task)
    message.fill("Or else?")
    press(page, "Fork")
    see(page, ".said.text", "Five")
    assert "And then?" not in claude.api.last.text

    press(page, "Retry")
    see(page, ".said.text", "Six")
    see(page, ".relatives a", "Retry of").click()
    see(page, ".relatives a", "Retried as")


def test_a_task_that_was_not_kept_is_followed_up_and_a_refusal_keeps_the_text(
    world, claude, page, visit
):
    claude.api.script(say("It is blue."), say("Navy."))
    visit(claude.delegate("Which colour?", ASK).ok().json["task_id"])
    message = page.get_by_label("Message")
    message.fill("Which shade?")
    claude.configure(max_access="read")
    page.get_by_label("Access").select_option("write")
    press(page, "Follow up")
    see(page, ".composer [role=alert]", "is limited to")
    assert message.input_value() == "Which shade?"

    page.get_by_label("Access").select_option("read")
    press(page, "Follow up")

    see(page, ".said.text", "Navy.")
    see(page, ".replay", "not kept")
    see(page, ".side", "Approvalsask")
    assert "It is blue." in claude.api.last.text

    claude.api.script(say("Very dark."))
    follow_up(page, "How dark?")
    see(page, ".said.text", "Very dark.")
    assert not page.locator(".replay").count()
    assert "Navy." in claude.api.last.text


def test_an_answer_is_rendered_and_copied_and_loads_nothing(claude, page, visit):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    claude.api.script(say(ANSWER, chunks=40))
    visit(claude.delegate("Review the cache.").ok().json["task_id"])
    text = see(page, ".said.text", "The cache")

    assert text.locator("h1, strong, p code").all_inner_texts() == ["The cache", "two", "get()"]
    assert text.locator("td").all_inner_texts() == ["Stale read", "12"]
    assert text.locator("li").all_inner_texts() == ["☑ Found", "☐ Fixed"]
    see(text, ".hljs-keyword", "fn")
    see(text, "p", "<img src=x onerror=alert(1)><b>bold & more")
    assert not text.locator("img, b, script").count()
    links = text.locator("a").evaluate_all("links => links.map(link => [link.href, link.rel])")
    outside = ("https://example.com/notes", "https://example.com/pixel.png")
    assert links == [[target, "noopener noreferrer"] for target in outside]

    def see_copied(name, expected):
        press(page, name)
        wait_until(
            lambda: page.evaluate("navigator.clipboard.readText()").strip() == expected, name
        )

    see_copied("Copy", "fn get(key: &str) -> Option<u32> { None } // <b>")
    see_copied("Copy answer", ANSWER.strip())


def test_a_structured_answer_is_not_taken_for_markdown(claude, page, visit):
    answer = json.dumps({"glob": "*a*", "path": "C:\\_x_\\"})
    claude.api.script(say(answer))
    visit(claude.delegate("As JSON.").ok().json["task_id"])

    assert see(page, ".said.text pre", "glob").inner_text() == answer


@pytest.mark.parametrize("paragraphs", [60, 9000])
def test_a_finished_task_opens_at_the_start_of_its_answer(claude, page, visit, paragraphs):
    rest = "".join(f"Paragraph {number} of the long answer.\n\n" for number in range(paragraphs))
    reading = say("Reading.\n\n" * 60, calls=(claude.read_file("README.md"),))
    claude.api.script(reading, say(f"# Verdict\n\n{rest}The end."))
    visit(claude.delegate("Explain.").ok().json["task_id"])

    see(page, ".prompt", "Explain.")
    assert is_in_view(see(page, ".markdown h1", "Verdict"))
    press(page, "↓ Latest")
    last = see(page, ".state", "succeeded")
    wait_until(lambda: is_in_view(last), "the end to be in view")


def test_a_live_transcript_is_followed_until_the_reader_scrolls_up(world, claude, page, visit):
    lines = "".join(f"Line {number}.\n\n" for number in range(80))
    first = hold(lines, calls=(claude.fetch("127.0.0.1", "host"),))
    claude.api.script(first, last := hold(f"{lines}Second."), say(f"{lines}Third."))
    visit(task := claude.start("Talk.", ASK))
    scroller = page.locator(".scroller")

    def wait_for_the_end():
        below = "each => each.scrollHeight - each.scrollTop - each.clientHeight"
        wait_until(lambda: scroller.evaluate(below) < 4, "the end to be in view")

    see(page, ".said.text", "Line 79.")
    see(page, ".pulse", "Last activity")
    wait_for_the_end()
    first.release()
    see(page, ".request", "127.0.0.1")
    wait_for_the_end()
    page.set_viewport_size({"width": 900, "height": 500})
    wait_for_the_end()
    press(page, "Deny")
    see(page, ".said.text", "Second.")
    wait_for_the_end()

    scroller.evaluate("each => each.scrollTop -= 300")
    top = scroller.evaluate("each => each.scrollTop")
    world.errand("send", task, "More.").ok()
    last.release()
    see(page, ".said.text", "Third.")
    assert scroller.evaluate("each => each.scrollTop") == top


def test_questions_keep_their_descriptions_and_are_answered_by_keyboard(
    world, served, claude, page, visit
):
    about = "Warm, and easy to see. " * 12
    several = question("Which colours?", Red=about, Green="Calm", Blue="Cold")
    one = question("Which size?", Small="Fits a phone", Large="Fills a wall")
    asked = [several | {"multiSelect": True}, one | {"multiSelect": False}]
    claude.api.script(call(ToolCall("AskUserQuestion", {"questions": asked})))
    visit(task := claude.start("Paint.", ASK))

    see(page, ".option", about.strip())
    see(page, ".request .left", "9m")
    [pending] = served.api(f"tasks/{task}")["pending"]
    assert pending["options"] == ["Red", "Green", "Blue"]
    assert (pending["option_descriptions"], pending["multi_select"]) == (
        [about, "Calm", "Cold"],
        True,
    )
    shown = world.errand("show", task)
    assert "- Green: Calm" in shown.stdout + shown.stderr

    for name in ("Red", "Blue"):
        tab_to(page, page.get_by_role("checkbox", name=name))
        page.keyboard.press("Space")
    page.keyboard.press("Enter")
    see(page, ".request pre:focus", "Which size?")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    page.keyboard.press("Tab")
    page.keyboard.type("Unusually narrow")
    assert not page.locator(".request :checked").count()
    page.keyboard.press("Enter")

    assert world.result(task)["state"] == "succeeded"
    [answers] = claude.api.last.tool_results
    assert '"Red, Blue"' in answers
    assert '"Unusually narrow"' in answers


def test_codex_keeps_the_descriptions_of_its_options(world, page, visit):
    codex = world.agent("codex")
    asked = question("Which?", Red="Warm", Blue="Cold") | {"id": "colour"}
    codex.api.script(call(ToolCall("request_user_input", {"questions": [asked]})))
    visit(task := codex.start("Paint.", ASK))

    see(page, ".option", "Cold").click()
    press(page, "Answer")

    assert world.result(task)["state"] == "succeeded"
    assert "Blue" in codex.api.last.tool_results[0]


@pytest.mark.parametrize("size", [{"width": 1000, "height": 700}, PHONE], ids=["small", "phone"])
def test_long_requests_leave_room_for_their_buttons_and_the_transcript(
    world, fake_agent, page, visit, size
):
    def lines(name):
        return "".join(f"{name} line {number}\n" for number in range(300))

    page.set_viewport_size(size)
    visit(asking(world, fake_agent, First=lines("First"), Second=lines("Second")))

    see(page, ".pager", "1 of 2")
    for name in ("Approve", "Deny", "Cancel", "Send"):
        assert is_in_view(button(page, name)), name
    assert page.locator(".scroller").bounding_box()["height"] >= 120
    press(page, "Next request")
    see(page, ".request:visible", "Second line 0")
    page.get_by_role("link", name="Details").click()
    assert is_in_view(see(page, ".side dd", "claude_code"))
    assert is_in_view(button(page, "Approve"))


def test_a_diff_is_coloured_and_tagged_and_keeps_its_order(world, claude, page, visit):
    old = "some/deeply/nested/folder/" * 5 + "before.txt"
    new = old.replace("before", "after")
    world.write(old, "The same.\n")
    world.write("run.sh", "true\n")
    world.write("app.py", "def main():\n    return 1\n")
    world.commit()
    edit = r"printf 'def main():\n    return \"a\342\200\256b\"  # <i>\n' > app.py"
    check = "--check=seq 5000; echo The cause; exit 3"
    visit(changed_by(claude, f"mv {old} {new}; chmod +x run.sh; {edit}", check), "/changes")

    line = see(page, ".line.added", "return")
    assert line.locator(".text").inner_text() == '    return "a<U+202E>b"  # <i>'
    see(line, ".hljs-keyword", "return")
    assert see(page, ".file", "run.sh").locator(".tag").all_inner_texts() == ["now executable"]
    output = see(page, ".output", "The cause")
    hidden = "each => each.firstChild.getBoundingClientRect().bottom"
    assert output.evaluate(f"{hidden} - each.getBoundingClientRect().bottom") < 2

    for size in (page.viewport_size, PHONE):
        page.set_viewport_size(size)
        assert see(page, ".file-name code", f"{old} → {new}").bounding_box()["width"] > 150
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert is_in_view(button(page, "Apply"))


def test_ignored_files_are_named_beside_a_large_diff_and_alone_can_be_discarded(
    world, claude, page, visit
):
    world.write(".gitignore", "*.report\n")
    world.commit()
    visit(changed_by(claude, "touch a.report; seq 400 | xargs touch"), "/changes")
    see(page, ".changes .notice", "never applied: a.report")

    visit(changed_by(claude, "touch b.report"), "/changes")
    see(page, ".changes", "only ignored files")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Discard")
    see(page, ".side", "discarded")
    assert not button(page, "Apply").count()


def test_changes_are_applied_in_part_undone_and_put_on_a_branch(world, claude, page, visit):
    odd = 'an "odd" näme*.txt'
    visit(changed_by(claude, f"echo 1 > one; echo 2 > two; echo 3 > '{odd}'"), "/changes")

    def present():
        return {name for name in ("one", "two", odd) if world.path(name).exists()}

    page.get_by_label("All files").first.uncheck()
    assert not page.locator(".decision .primary").count()
    page.get_by_label(f"Apply {odd}").check()
    page.get_by_label("Apply two").check()
    press(page, "Apply 2 files")
    see(page, "[role=status]", "That leaves 1 file")
    assert present() == {"two", odd}
    page.locator(".file-name", has_text="two").wait_for(state="detached")

    page.reload()
    press(page, "Undo")
    see(page, "[role=status]", "Restored 2 files")
    assert not present()

    see(page, ".file-name", "two")
    tab_to(page, settled(page, "To a branch…"))
    page.keyboard.press("Enter")
    page.locator("[aria-label=Branch]:focus").wait_for()
    page.keyboard.type("no name\n")
    see(page, ".question p", "no name")
    page.locator("[aria-label=Branch]:focus").wait_for()
    page.keyboard.type("fix/it\n")
    see(page, "[role=status]", "3 files on the new branch fix/it")
    assert world.git("show", "fix/it:one").strip() == "1"
    assert not present()
    press(page, "Undo branch")
    see(page, "[role=status]", "Deleted the branch fix/it")
    assert not world.git("branch", "--list", "fix/it").strip()


def test_a_doubt_and_a_conflict_are_put_as_questions(world, claude, page, visit):
    task = changed_by(claude, "echo Theirs > README.md", "--check=false")
    world.write("README.md", "Mine\n")
    visit(task)

    press(page, "Apply")
    see(page, ".question", "README.md")
    press(page, "Apply with conflict markers")
    see(page, ".question", "its check did not pass")
    assert world.path("README.md").read_text() == "Mine\n"
    press(page, "Apply all the same")

    see(page, "[role=status]", "For you to settle: README.md")
    assert "<<<<<<<" in world.path("README.md").read_text()


def test_attempts_of_one_provider_have_their_own_headings(world, served, claude, page):
    claude.api.script(default=say("It is **fine**."))
    claude.delegate("Judge.", "-p", "claude_code", "--id=both", "--network=packages").ok()
    page.goto(f"{served.url}/agents#/groups/both")

    see(page, ".answer strong", "fine")
    assert page.locator(".attempts h2").all_inner_texts() == ["1. claude_code", "2. claude_code"]
    see(page, ".attempts h2 a", "2.").click()
    see(page, ".heading", "attempt 2")
    see(page, ".side", "Networkpackages")


def test_a_vendors_error_is_shown_in_words(world, page, visit):
    codex = world.agent("codex")
    codex.api.script(default=fail(400, 'The "size" is wrong.'))
    result = codex.delegate("Hello").json
    visit(result["task_id"])

    assert result["error"]["message"] == 'The "size" is wrong. (invalid_request_error)'
    see(page, ".problem", result["error"]["message"])


def test_a_role_and_the_tries_of_a_check_are_shown(world, claude, page, visit):
    world.write("~/.config/errand/roles/mender.md", "Mend things.\n")
    claude.api.script(call(claude.shell("echo new > new")), default=say("Done."))
    result = claude.delegate("Mend.", WRITE, "--role=mender", "--check=false").json
    visit(result["task_id"])

    see(page, ".heading .badge", "check failed")
    see(page, ".blocks > .state:last-child", "check failed")
    assert not page.locator(".state", has_text="succeeded").count()
    see(page, ".side", "Rolemender")
    see(page, ".side", "exit 1, try 3")
    assert page.locator(".said.notice", has_text="goes back to the agent").count() == 2


def test_a_reviews_findings_are_shown_merged_and_by_reviewer(world, served, claude, page):
    world.write("app.py", "def half(n):\n    return n / 0\n")
    fault = {"path": "app.py", "line": 2, "severity": "high", "title": f"By zero {MARKUP}"}
    astray = {"path": "gone.py", "line": 9, "severity": "low", "title": "Elsewhere"}
    findings = [each | {"detail": "Use `2`."} for each in (fault, astray)]
    answer = {"summary": "It **breaks**.", "findings": findings}
    claude.api.script(default=call(ToolCall("StructuredOutput", answer)))
    world.agent("codex").api.script(default=fail(400))
    reviewers = ("-p", "claude_code", "-p", "claude_code", "-p", "codex")
    world.errand("review", "--base=HEAD", "--id=look", *reviewers)
    page.goto(f"{served.url}/agents#/groups/look")

    first = see(page, ".finding", MARKUP)
    see(first, ".file-title", "app.py:2")
    assert first.locator(".file-title").inner_text().count("claude_code") == 2
    see(first, ".snippet", "return n / 0")
    see(first, ".markdown code", "2")
    see(see(page, ".finding", "Elsewhere"), ".tag", "not found in what was reviewed")
    see(page, ".findings .notice", "codex (failed)")

    see(page, ".attempts h2 a", "1.").click()
    see(page, ".heading", "reviewer 1")
    see(page, ".findings strong", "breaks")
    see(page, ".findings h2", "2 findings")


def test_unticked_files_stay_so_in_another_tab(world, claude, page, visit):
    visit(changed_by(claude, "echo 1 > one; echo 2 > two"), "/changes")
    page.get_by_label("Apply two").uncheck()

    open_tab(page, "transcript")
    assert is_in_view(see(page, ".said.text", "Done."))
    assert not page.get_by_label("Apply two").is_visible()
    press(page, "Apply 1 file")

    see(page, "[role=status]", "That leaves 1 file")
    assert world.git("status", "--short").split() == ["??", "one"]


def test_an_answer_outlasts_a_change_of_tab_and_its_time_is_the_servers(world, claude, page, visit):
    asked = question("Which?", Red="Warm", Blue="Cold") | {"multiSelect": True}
    claude.api.script(call(ToolCall("AskUserQuestion", {"questions": [asked]})), say("Done."))
    page.add_init_script("{ const now = Date.now; Date.now = () => now() + 15 * 60_000; }")
    visit(task := claude.start("Paint.", ASK, WRITE))
    page.reload()
    see(page, ".request .left", "9m")
    see(page, ".waiting", "9m")
    page.get_by_role("checkbox", name="Red").check()
    page.get_by_label("Your answer").fill("Ochre")

    open_tab(page, "changes")
    page.go_back()
    press(page, "Answer")

    assert world.result(task)["state"] == "succeeded"
    assert '"Red, Ochre"' in claude.api.last.tool_results[0]


def test_enter_as_a_task_ends_starts_no_follow_up(claude, page, visit):
    claude.api.script(working := hold("Working."))
    visit(claude.start("Work."))
    working.wait_until_reached()
    settled(page, "Send")
    message, posts = page.get_by_label("Message"), posts_of(page)
    message.fill("Leave the tests")
    slow_time(page)

    working.release()
    button(page, "Follow up").wait_for()
    page.keyboard.press("Enter")

    assert button(page, "Follow up").get_attribute("aria-busy") is None
    assert message.input_value() == "Leave the tests"
    assert not posts


def test_only_ticked_files_are_applied_whatever_their_names(world, claude, page, visit):
    world.write("f", "A file.\n")
    world.write("old", "The same.\n")
    world.commit()
    folder = "rm f; mkdir f; echo 1 > f/in; echo 2 > f/other"
    odd = r"""echo 3 > "$(printf 'lat\351')"; echo 4 > "$(printf 'esc\033')" """
    visit(changed_by(claude, f"{folder}; mv old new; {odd}"), "/changes")
    page.get_by_label("Apply f/other").uncheck()

    page.get_by_label("Apply f", exact=True).uncheck()
    press(page, "To a branch…")
    press(page, "Make the branch")
    see(page, ".question", "f is left out")
    page.get_by_label("Apply f", exact=True).check()
    press(page, "Apply 5 files")

    see(page, "[role=status]", "That leaves 1 file")
    names = ("f/in", "f/other", "old", "new", "lat\udce9", "esc\x1b")
    assert [name for name in names if not world.path(name).exists()] == ["f/other", "old"]


def test_a_request_says_when_its_end_is_out_of_view(world, fake_agent, page, visit):
    visit(asking(world, fake_agent, Deploy="--skip some_slow_test " * 38 + "--force"))
    see(page, ".request", "--force")
    mark = page.get_by_text("More below")

    page.set_viewport_size(PHONE)
    mark.wait_for()
    assert is_in_view(mark)
    page.locator(".asked").evaluate("each => each.scrollTop = each.scrollHeight")
    mark.wait_for(state="hidden")
    page.locator(".asked").evaluate("each => each.scrollTop = 0")
    mark.wait_for()
    page.set_viewport_size({"width": 1400, "height": 800})
    mark.wait_for(state="hidden")


def test_typing_goes_on_in_a_follow_up_whose_page_has_not_loaded(claude, page, visit):
    claude.api.script(default=say("Done."))
    visit(first := claude.delegate("Begin.", "--keep").ok().json["task_id"])
    message, held = page.get_by_label("Message"), []
    message.fill("Go on")
    settled(page, "Follow up")
    page.route("**/api/agents/tasks", lambda route: held.append(route))
    page.route("**/related?*", lambda route: None)

    # The button takes no Enter for a moment if the page moves it once more.
    wait_until(lambda: held or page.keyboard.press("Enter"), "the follow-up to be sent")
    page.keyboard.type("and ")
    held[0].continue_()
    page.locator("h1").wait_for(state="detached")
    page.keyboard.type("use june")

    assert message.input_value() == "and use june"
    assert "#/tasks/" in page.url
    assert first not in page.url


@pytest.mark.parametrize("name", ["codex", "copilot", "opencode"])
def test_a_follow_up_begins_a_conversation_with_each_agent_that_keeps(world, page, visit, name):
    agent = world.agent(name)
    agent.api.script(default=say("Done."))
    visit(agent.delegate("Begin.").ok().json["task_id"])

    second = world.result(follow_up(page, "Second"))
    third = world.result(follow_up(page, "Third"))

    assert (third["state"], third.get("replayed", False)) == ("succeeded", False)
    assert third["conversation_id"] == second["conversation_id"]


def test_an_agent_that_is_not_known_to_keep_gets_a_replay(world, page, visit):
    visit(world.errand("run", "--json", "-p", "demo", "hello").ok().json["task_id"])

    result = world.result(follow_up(page, "Again"))

    assert (result["state"], result["replayed"]) == ("succeeded", True)
    assert not result.get("conversation_id")


def test_a_branch_with_new_commits_is_not_undone_and_nothing_is_offered(world, claude, page, visit):
    visit(task := changed_by(claude, "echo 1 > one"))
    world.errand("apply", task, "--branch=mine").ok()
    world.git("checkout", "-q", "mine")

    press(page, "Undo branch")

    see(page, ".problem", "Delete it with git")
    assert not page.locator(".question").count()


def test_the_newest_turn_is_linked_through_a_retry_and_takes_the_text(world, page, visit):
    def run(*words):
        return world.errand(*words, "--json").ok().json["task_id"]

    first = run("run", "-p", "demo", "One")
    retry = run("retry", run("run", "--continue", first, "Two"))
    newest = run("run", "--continue", retry, "Three")
    run("run", "--fork", first, "Aside")
    visit(first)

    see(page, ".relatives", "Aside")
    labels = page.locator(".relatives strong").all_inner_texts()
    assert labels == ["Turn 1", "Turn 2", "Turn 3", "Fork"]
    page.get_by_label("Message").fill("And four")
    page.get_by_role("link", name="Write in the latest turn").click()
    button(page, "Follow up").wait_for()
    assert page.url.endswith(newest)
    assert page.get_by_label("Message").input_value() == "And four"


def test_what_is_done_outside_the_page_shows_in_it(world, claude, page, visit):
    world.write("list", "a\nb\nc\nd\n")
    world.commit()
    task = changed_by(claude, "echo e >> list; echo 1 > one", "--check=false", "--check-retries=0")
    visit(task, "/changes")
    page.get_by_label("Apply one").uncheck()

    world.write("list", "a\nMine\nc\nd\n")
    page.evaluate("dispatchEvent(new Event('focus'))")
    see(page, ".line.same", "Mine")

    press(page, "Apply 1 file")
    button(page, "Apply all the same").wait_for()
    world.errand("discard", task).ok()
    button(page, "Apply all the same").wait_for(state="detached")


def test_another_tasks_events_do_not_each_reload_the_page(world, claude, page, visit):
    visit(task := changed_by(claude, "echo 1 > one"))
    steps = [hold(f"Step {at}", calls=(claude.read_file("README.md"),)) for at in range(6)]
    claude.api.script(*steps, hold("Last"))
    claude.start("Other.")
    steps[0].wait_until_reached()
    see(page, "[role=option]:has([data-state=running])", "Other.")
    settled(page, "Apply")
    slow_time(page)
    loads = []
    page.on("request", lambda it: f"{task}/related" in it.url and loads.append(it.url))

    for step in steps:
        step.wait_until_reached()
        step.release()
        # Longer than the pause between two loads of the page.
        page.evaluate("new Promise((resolve) => setTimeout(resolve, 300))")

    assert len(loads) <= 2
