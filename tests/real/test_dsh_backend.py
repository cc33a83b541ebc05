"""Real agents as conversation backends of the real `dsh web`, in headless Chromium.

The tests share one DSH, and each begins a session of its own.
"""

import json
import signal
from pathlib import Path

import psutil
import pytest

from dsh_web import DshWeb
from harness import ToolCall, World, call, cut, fail, hold, say, wait_until
from harness.served import chromium
from test_conversations import PNG

CODEX, CLAUDE, COPILOT = "Codex (OpenAI)", "Claude Code (Anthropic)", "GitHub Copilot CLI"
AGENTS = [("codex", CODEX), ("claude_code", CLAUDE), ("copilot", COPILOT)]
PLUGIN = Path(__file__).resolve().parents[2] / "providers/dsh-backend"

# It answers only for its login: until then it might be renewing one, and a stop would wait.
MUTE_CODEX = r"""#!/bin/sh
exec sed -un '/"getAuthStatus"/s/.*\("id":[0-9]*\).*/{\1,"result":{}}/p'
"""

# A DSH plugin. After `/break-sandbox` or `/break-approval`, the backend cannot read that setting.
FAULTS = """
export const inject = ['approval', 'commands', 'sandboxPolicy'];
export function apply(ctx) {
  const methods = {
    sandbox: [ctx.sandboxPolicy, 'resolve'],
    approval: [ctx.approval, 'effectivePolicy'],
  };
  const broken = new Map();
  for (const [part, [service, method]] of Object.entries(methods)) {
    const original = service[method].bind(service);
    service[method] = (given) => {
      const error = new Error('unreadable');
      const isOurs = error.stack.includes('errand-dsh-backend');
      if (isOurs && broken.get((given.session ?? given).id) === part) throw error;
      return original(given);
    };
    const handler = ({ agent }) => {
      broken.set(agent.id, part);
      return { kind: 'success', text: `Broke the ${part}.` };
    };
    ctx.commands.register({ name: `break-${part}`, description: part, handler });
  }
}"""


@pytest.fixture(scope="module")
def web():
    with chromium() as browser, World() as world:
        for name in ("codex", "claude_code", "copilot", "gemini_copilot", "dsh"):
            world.agent(name).configure(max_concurrent=1)
        world.errand("install", "dsh").ok()
        faults = {"id": "faults", "name": str(world.write("~/faults.mjs", FAULTS))}
        world.write("~/.dsh/cordis.patch.yml", json.dumps([{"insert": [faults]}]))
        yield DshWeb(world, browser.new_page(viewport={"width": 1300, "height": 900}))


@pytest.fixture
def world(web):
    return web.world


@pytest.fixture
def codex(world):
    return world.agent("codex")


def exchange(web, agent, bird, *steps):
    """One turn. Returns the model's last request."""
    agent.api.script(*steps, say(f"Seen: {bird}."))
    web.send(f"Find the {bird}")
    web.see(f"Seen: {bird}.")
    web.wait_until_idle()
    return agent.api.last


def answered(request, *birds):
    """The birds for which the agent's own thread holds an answer."""
    assert "<earlier_answer>" not in request.text
    return [bird for bird in birds if f"Seen: {bird}." in request.text]


def dsh_tool(name, **arguments):
    return call(ToolCall(name, arguments, namespace="errand_dsh"))


def tasks(world):
    return world.errand("list", "--json").ok().json["tasks"]


def threads(world):
    return set(world.home.glob(".codex/sessions/**/*.jsonl"))


def test_a_turn_streams_with_the_chosen_model_and_can_be_stopped(web, world, codex):
    web.new_session("gpt-6.2-sol")
    web.choose("Select model", "Effort", "xhigh")
    command = "sleep 1; echo tick $((6*7)); until [ -e go ]; do sleep 0.1; done; touch made-here"
    slow = ToolCall("exec_command", {"cmd": command, "yield_time_ms": 30_000})
    held = hold("Half an answer")
    codex.api.script(call(slow, reasoning="Weighing it up"), held)
    web.paste_image(PNG)

    web.send("Look at this")

    web.see("Weighing it up")
    web.see("tick 42")
    request = codex.api.last
    assert (request.model, request.effort) == ("gpt-6.2-sol", "xhigh")
    assert "data:image/png;base64," in request.text
    assert not held.reached.is_set()
    world.write("go", "")
    web.see("Half an answer")
    assert world.path("made-here").exists()

    web.press("Stop generating")

    held.wait_for_hang_up()
    assert "Look at this" in exchange(web, codex, "robin").text
    assert [task["state"] for task in tasks(world)[:2]] == ["succeeded", "cancelled"]


def test_one_thread_across_turns_restarts_and_forks_or_none(web, world, codex):
    birds = ("heron", "crane", "stork", "egret")
    others = threads(world)
    web.new_session(CODEX)
    exchange(web, codex, "heron")
    assert answered(exchange(web, codex, "crane"), *birds) == ["heron"]

    codex.api.script(held := hold("Still looking"))
    web.send("Keep looking")
    web.see("Still looking")

    web.restart()

    held.wait_for_hang_up()
    web.open("Find the heron")
    assert answered(exchange(web, codex, "stork"), *birds) == ["heron", "crane"]
    [original] = threads(world) - others

    web.branch_at_first_turn()
    assert answered(exchange(web, codex, "egret"), *birds) == ["heron"]
    [branch] = threads(world) - others - {original}
    assert "egret" not in original.read_text()

    branch.unlink()
    requests = len(codex.api.requests)
    web.send("Go on")
    web.see("rebind required")
    web.see("rebind_required")
    assert (len(codex.api.requests), threads(world) - others) == (requests, {original})

    web.send("/errand-rebind")
    web.see("Your next message starts a new thread.")
    assert "<earlier_answer>\nSeen: egret." in exchange(web, codex, "avocet").text

    web.choose("Select model", "Model", "DeepSeek-V4-Flash")
    assert "Seen: avocet." in exchange(web, world.agent("dsh"), "ibis").text
    web.choose("Select model", "Model", CODEX)
    told = exchange(web, codex, "coot").text
    assert "<earlier_answer>\nSeen: ibis." in told
    assert told.count("Seen: avocet.") == 1


def test_a_fork_passes_over_a_refused_turn_but_not_over_a_lost_one(world):
    script = f"""
    import {{ openConversation }} from '{PLUGIN}/binding.mjs';
    import {{ Failure }} from '{PLUGIN}/failure.mjs';
    const door = {{ route: 'r', async request(_, {{ _meta }}) {{
      if (_meta.errand.taskId !== 'kept') throw new Failure('not_found', 'gone', '');
      return 'forked';
    }} }};
    const turn = (task, type) => [
      {{ type: 'user/message', data: {{ source: {{ errand: {{ route: 'r', task }} }} }} }},
      {{ type: 'assistant/chunk', data: {{ chunk: {{ type }} }} }},
    ];
    for (const first of ['finish', 'block-start']) {{
      const log = [...turn('kept', 'block-start'), ...turn('unknown', first)];
      const events = log.map((event, seq) => ({{ ...event, seq }}));
      const session = {{ id: 'fork', header: {{}}, events }};
      console.log(await openConversation(door, session, []).catch((error) => error.code));
    }}"""

    printed = world.run("node", "--input-type=module", stdin=script).ok().stdout

    assert printed.split() == ["forked", "rebind_required"]


def test_a_message_that_was_stopped_before_any_output_is_withdrawn(web, world, codex):
    web.new_session(CODEX)
    exchange(web, codex, "crow")
    codex.configure(command=[str(world.write("~/mute", MUTE_CODEX, 0o755))])
    try:
        web.send("A stopped message")
        wait_until(lambda: tasks(world)[0]["state"] == "running", "the task to start")
        web.press("Stop generating")
        wait_until(lambda: tasks(world)[0]["state"] == "cancelled", "the task to be cancelled")
    finally:
        codex.configure(command=["codex"])
    web.wait_until_idle()

    assert "A stopped message" not in exchange(web, codex, "raven").text

    # This one has reached the thread.
    codex.api.script(held := hold())
    web.send("Delete the build folder")
    held.wait_until_reached()
    web.press("Stop generating")
    web.wait_until_idle()

    _, since = exchange(web, codex, "chough").text.split("Delete the build folder")
    assert "withdrawn" in since

    codex.api.script(held := hold())
    web.send("Cancelled elsewhere")
    held.wait_until_reached()
    world.errand("cancel", tasks(world)[0]["task_id"]).ok()
    web.see("the task was cancelled")
    assert exchange(web, codex, "jackdaw").text.count("Cancelled elsewhere") == 1

    web.choose("Select model", "Model", CLAUDE)
    told = exchange(web, world.agent("claude_code"), "magpie").text
    assert "Find the chough" in told and "Delete the build folder" not in told


def test_a_message_that_was_stopped_after_a_think_row_is_withdrawn(web, world):
    agent = world.agent("claude_code")
    web.new_session(CLAUDE)
    agent.api.script(fail(500, "Overloaded"), held := hold())
    web.send("Delete the build folder")
    held.wait_until_reached()
    web.see("retrying:")
    web.press("Stop generating")
    web.wait_until_idle()

    assert "withdrawn" in exchange(web, agent, "shrike").text.split("Delete the build folder")[-1]
    assert exchange(web, agent, "oriole").text.count("withdrawn") == 1


def test_a_message_whose_turn_failed_is_no_instruction_later(web, world, codex):
    web.new_session(CODEX)
    codex.api.script(fail(400, "Not today"))
    web.send("Delete the build folder")
    web.see("Not today")
    web.wait_until_idle()

    since = exchange(web, codex, "bunting").text.split("Delete the build folder")[-1]

    assert since.startswith("\n</earlier_message>")
    assert since.index("not carried out") < since.index("Find the bunting")


@pytest.mark.parametrize("is_first", [False, True], ids=["later", "first"])
def test_a_paste_that_the_model_refuses_does_not_end_the_session(web, world, codex, is_first):
    too_long = fail(400, "Your input exceeds the context window of this model.")
    web.new_session(CODEX)
    if not is_first:
        exchange(web, codex, "quail")
    codex.api.script(default=lambda request: too_long if "Long log" in request.text else say("Hi."))
    web.send("Long log " + "x" * 70_000)
    web.see("Shorten the prompt")
    web.wait_until_idle()

    web.send("Say hi")

    web.see("Hi.")
    web.wait_until_idle()
    assert answered(codex.api.last, "quail") == ([] if is_first else ["quail"])
    request = exchange(web, codex, "grouse")
    assert request.text.count("Say hi") == 1 and "Long log" not in request.text

    codex.api.script(default=too_long)
    web.send("Once more")
    web.see("run /errand-rebind")
    web.wait_until_idle()


def images(request):
    return json.dumps(request.body).count(PNG)


def test_a_refused_message_is_not_sent_again(web, world, codex):
    web.new_session(CODEX)
    web.paste_image(PNG, times=17)
    web.send("Too many images")
    web.see("a task takes up to 16 images")
    request = exchange(web, codex, "sparrow")
    assert images(request) == 0 and "Too many images" not in request.text

    [session] = [one for one in web.sessions() if "Too many images" in json.dumps(one)]
    long = [{"type": "text", "text": "Too much text\n" + "x" * (1 << 20)}]
    web.ask("session.prompt", sessionId=session["sessionId"], mode="queue", content=long)
    web.see("over 1 MiB")
    assert "Too much text" not in exchange(web, codex, "dunnock").text

    web.choose("Select model", "Model", CLAUDE)
    request = exchange(web, world.agent("claude_code"), "linnet")
    assert "Find the dunnock" in request.text and "Too m" not in request.text


def test_another_agent_is_told_as_much_of_a_long_session_as_fits(web, world, codex):
    web.new_session(CODEX)
    web.paste_image(PNG, times=9)
    exchange(web, codex, "siskin")
    web.paste_image(PNG, times=9)
    exchange(web, codex, "serin")
    [session] = [one for one in web.sessions() if "Find the siskin" in json.dumps(one)]
    for number in (1, 2):
        codex.api.script(say(f"Read part {number}."))
        long = [{"type": "text", "text": "x" * 600_000}]
        web.ask("session.prompt", sessionId=session["sessionId"], mode="queue", content=long)
        web.see(f"Read part {number}.")
        web.wait_until_idle()

    web.choose("Select model", "Model", CLAUDE)
    web.paste_image(PNG)
    request = exchange(web, world.agent("claude_code"), "twite")

    assert images(request) == 16
    assert "Read part 2." in request.text and "are left out" in request.text


def test_the_default_model_comes_back(web, world):
    claude = world.agent("claude_code")
    web.new_session(CLAUDE)
    default = exchange(web, claude, "martin").model
    web.choose("Select model", "Model", "haiku")
    assert "haiku" in exchange(web, claude, "swallow").model

    web.choose("Select model", "Model", CLAUDE)

    assert exchange(web, claude, "nightjar").model == default
    listed = [task["description"] for task in tasks(world)[:3]]
    assert listed == ["Find the nightjar", "Find the swallow", "Find the martin"]


def test_the_default_model_comes_back_after_a_stopped_turn(web, world):
    claude = world.agent("claude_code")
    web.new_session("haiku")
    assert "haiku" in exchange(web, claude, "teal").model
    web.choose("Select model", "Model", CLAUDE)
    claude.api.script(held := hold())
    web.send("Never mind")
    held.wait_until_reached()
    web.press("Stop generating")
    web.wait_until_idle()

    assert "haiku" not in exchange(web, claude, "wigeon").model
    assert "haiku" not in exchange(web, claude, "smew").model


@pytest.mark.parametrize("ended_by", [signal.SIGHUP, signal.SIGKILL], ids=lambda one: one.name)
def test_a_turn_ends_with_dsh(web, world, codex, ended_by):
    web.new_session(CODEX)
    exchange(web, codex, ended_by.name)
    codex.api.script(held := hold("Halfway there"))
    web.send("Keep editing")
    web.see("Halfway there")

    web.restart(ended_by)

    held.wait_for_hang_up()
    assert world.result(tasks(world)[0]["task_id"])["state"] == "cancelled"
    web.open(f"Find the {ended_by.name}")
    web.see("Halfway there" if ended_by == signal.SIGHUP else "Keep editing")
    assert exchange(web, codex, "bittern").text.count("Keep editing") == 1


def test_the_approval_panel_keeps_a_commands_lines(web, world, codex):
    rule = 'prefix_rule(pattern=["/bin/bash"], decision="prompt")'
    rules = world.write("~/.codex/rules/ask.rules", rule)
    command = "echo safe # comment\nrm -rf build"
    escalation = {"sandbox_permissions": "danger-full-access", "justification": "To tidy up"}
    web.new_session(CODEX)
    codex.api.script(
        call(codex.shell(command)),
        dsh_tool("bash", command=command, description="Tidy up", **escalation),
        say("Left as it was."),
    )

    web.send("Tidy up")

    for asker in ("shell", "To tidy up"):
        panel = web.page.get_by_label("Approval details").filter(has_text=asker)
        assert "\nrm -rf build" in panel.inner_text()
        web.press("Reject")
    web.see("Left as it was.")
    web.see("# comment ⏎ rm -rf build")
    web.wait_until_idle()
    rules.unlink()


@pytest.mark.parametrize(("name", "title"), AGENTS)
def test_a_blocked_command_has_a_row_and_a_broken_response_has_none(web, world, name, title):
    agent = world.agent(name)
    web.new_session(title)
    command = f"touch by-{name}; touch /etc/blocked"

    exchange(web, agent, "knot", call(agent.shell(command), text="Trying."), cut("A false start"))

    assert world.path(f"by-{name}").exists()
    web.page.get_by_role("button", name=command).click()
    web.see("Read-only file system")
    web.see("Trying.")
    web.see("retrying:")
    assert "A false start" not in web.page.locator("body").inner_text()


@pytest.mark.parametrize(("name", "title"), AGENTS)
def test_plan_mode_holds_the_agent_to_read_until_its_plan_is_approved(web, world, name, title):
    agent = world.agent(name)

    def dshs(tool, **arguments):
        if name == "codex":
            return dsh_tool(tool, **arguments)
        return call(agent.mcp_tool("errand_dsh", tool, **arguments))

    early, late = world.path(f"early-{name}"), world.path(f"late-{name}")
    web.new_session(title)
    agent.api.script(
        call(agent.shell(f"touch {early}")),
        dshs("write", file_path=str(early), content="x"),
        dshs("exit_plan_mode", plan="# Build a nest"),
        call(agent.shell(f"touch {late}")),
        say("Carried out."),
    )

    web.send("/plan Build a nest")

    web.button("Approve").wait_for()
    assert not early.exists()
    assert "The session is in plan mode" in agent.api.last.text
    web.press("Approve")
    web.see("Carried out.")
    web.wait_until_idle()
    assert late.exists() and not early.exists()
    assert "Plan approved" in agent.api.last.text


def test_approvals_and_questions_go_to_dshs_user(web, world, codex):
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"id": "colour", "header": "Colour", "question": "Which?", "options": options}
    web.new_session(CODEX, "Read Only")
    codex.api.script(
        call(codex.shell("touch forbidden")),
        call(codex.fetch("127.0.0.1", "yes")),
        call(codex.fetch("localhost", "no")),
        call(ToolCall("request_user_input", {"questions": [question]})),
        say("All asked."),
    )

    web.send("Ask me")

    for host, button in (("127.0.0.1", "Allow once"), ("localhost", "Reject")):
        web.page.get_by_label("Approval details").get_by_text(f"host: {host}").wait_for()
        web.press(button)
    web.page.get_by_role("radio", name="Blue").click()
    web.press("Submit")
    web.see("All asked.")
    web.wait_until_idle()
    answer = codex.api.last.tool_results[-1]
    assert "Blue" in answer and "Red" not in answer
    assert not world.path("forbidden").exists()

    # This preset widens the sandbox and turns approvals off.
    web.choose("Access mode", "Full access")
    web.page.get_by_role("checkbox").check()
    web.press("Enable Full access")
    web.button("Access mode, current: Full access").wait_for()
    exchange(
        web,
        codex,
        "wren",
        call(codex.shell("touch allowed")),
        call(codex.fetch("127.0.0.1", "never")),
    )
    assert world.path("allowed").exists()
    assert codex.tripped & {"yes", "no", "never"} == {"yes"}


def test_a_permission_that_cannot_be_read_narrows_only_itself(web, world, codex):
    web.new_session(CODEX)
    exchange(web, codex, "jay")

    web.send("/break-approval")
    web.see("Broke the approval.")
    steps = call(codex.shell("touch still-writes")), call(codex.fetch("127.0.0.1", "unasked"))
    exchange(web, codex, "kea", *steps)
    assert world.path("still-writes").exists()

    web.send("/break-sandbox")
    web.see("Broke the sandbox.")
    codex.api.script(
        call(codex.shell("touch no-longer")), call(codex.fetch("127.0.0.1", "asked")), say("Asked.")
    )
    web.send("Ask again")
    web.press("Allow once")
    web.see("Asked.")
    web.wait_until_idle()
    assert codex.tripped & {"asked", "unasked"} == {"asked"}
    assert not world.path("no-longer").exists()


def test_each_permission_is_the_strictest_when_dsh_cannot_tell(world):
    script = f"""
    import {{ permissionOptions }} from '{PLUGIN}/permissions.mjs';
    const broken = () => {{ throw new Error('unreadable'); }};
    const read = (mode, effectivePolicy, ...levels) => {{
      const services = {{ sandboxPolicy: {{ resolve: () => ({{ mode: mode() }}) }},
                         approval: effectivePolicy && {{ effectivePolicy }} }};
      const offered = [{{ id: 'access', options: levels.map((value) => ({{ value }})) }}];
      return Object.values(permissionOptions({{ get: (name) => services[name] }}, {{}}, offered));
    }};
    console.log(JSON.stringify([
      read(broken, () => 'ask', 'read', 'write'),
      read(() => 'workspace-write', broken, 'read', 'write'),
      read(() => 'a later mode', undefined, 'read', 'write'),
      read(() => 'workspace-write', () => 'ask', 'none', 'read'),
    ]));"""

    printed = world.run("node", "--input-type=module", stdin=script).ok().stdout

    expected = [["read", "ask"], ["write", "reject"], ["read", "reject"], ["read", "ask"]]
    assert json.loads(printed) == expected


def test_codex_delegates_with_the_errand_preset_under_dshs_permissions(web, world, codex):
    children = ("claude_code", "gemini_copilot")
    for child in children:
        world.agent(child).api.script(say(f"{child} was here"))
    web.new_session(CODEX, "Read Only")
    web.choose_errand_preset()
    writing = {"file_path": str(world.path("by-dsh")), "content": "x"}

    request = exchange(
        web,
        codex,
        "plover",
        *(dsh_tool(f"errand__subagent_{c}", prompt="Hi", cwd=str(world.repo)) for c in children),
        dsh_tool("write", **writing),
    )

    claude, gemini, refusal = request.tool_results
    assert "claude_code was here" in claude
    assert "gemini_copilot was here" in gemini
    assert "read-only" in refusal
    assert not world.path("by-dsh").exists()
    assert web.page.get_by_role("button", name="subagent_gemini_copilot").count() == 1
    # Each provider has one slot, and Codex held its own throughout.
    ran = [(task["provider"], task["state"]) for task in tasks(world)[:3]]
    assert ran == [(name, "succeeded") for name in ("gemini_copilot", "claude_code", "codex")]

    # While DSH asks about one of its own tools, the user can steer or stop the agent.
    escalation = {"sandbox_permissions": "workspace-write", "justification": "To save it"}
    codex.api.script(default=dsh_tool("write", **writing, **escalation))
    web.send("Write it")
    web.button("Allow once").wait_for()
    [running] = web.sessions(running=True)
    steering = [{"type": "text", "text": "Mind the nest"}]
    web.ask("session.prompt", sessionId=running["sessionId"], mode="steer", content=steering)
    web.press("Reject")
    wait_until(lambda: "Mind the nest" in codex.api.last.tool_results[-1], "the message to arrive")
    web.button("Allow once").click(trial=True)
    web.ask("session.cancel", sessionId=running["sessionId"])
    wait_until(lambda: tasks(world)[0]["state"] == "cancelled", "the task to be cancelled")
    assert not world.path("by-dsh").exists()


def test_codex_has_subagents_of_its_own_kind_with_one_slot(web, world, codex):
    # DSH gives a subagent the model that was its default when the parent's session was created.
    web.new_session(CODEX)
    exchange(web, codex, "lapwing")
    web.new_session(CODEX, "Read Only")
    web.choose_errand_preset()
    errands = dsh_tool("errand__subagent_codex", prompt="Hi", cwd=str(world.repo))
    dshs = dsh_tool("subagent", description="Look", prompt="Hi", run_in_background=False)

    request = exchange(web, codex, "pipit", errands, say("By errand."), dshs, say("By DSH."))

    by_errand, by_dsh = request.tool_results
    assert "By errand." in by_errand and "By DSH." in by_dsh
    ran = [(task["provider"], task["state"]) for task in tasks(world)[:3]]
    assert ran == [("codex", "succeeded")] * 3


@pytest.mark.parametrize(("name", "title"), AGENTS[1:])
def test_the_other_agents_work_by_the_same_code(web, world, name, title):
    agent = world.agent(name)
    note = world.write(f"~/{name}.txt", f"a note for {name}")
    web.new_session(title, "Read Only")

    read = agent.mcp_tool("errand_dsh", "read", file_path=str(note))
    assert f"a note for {name}" in exchange(web, agent, "swift", call(read)).tool_results[0]
    assert answered(exchange(web, agent, "tern"), "swift") == ["swift"]
    assert web.page.get_by_role("button", name="Think").count() == 0

    web.branch_at_first_turn()
    if name == "copilot":
        web.send("Go on")
        web.see("rebind required")
    else:
        assert answered(exchange(web, agent, "rook"), "swift", "tern") == ["swift"]


def test_a_fork_of_copilots_latest_turn_names_the_way_on(web, world):
    copilot = world.agent("copilot")
    web.new_session(COPILOT)
    exchange(web, copilot, "dipper")
    web.branch_at_first_turn()

    web.send("Go on")

    web.see("Run /errand-rebind")
    web.send("/errand-rebind")
    web.see("Your next message starts a new thread.")
    assert "<earlier_answer>\nSeen: dipper." in exchange(web, copilot, "ouzel").text


def test_the_errand_preset_works_in_a_workspace_that_is_no_repository(web, world):
    dsh = world.agent("dsh")
    notes, other = (world.write(f"~/{name}/a.txt", "").parent for name in ("notes", "other"))
    workspace = web.ask("workspace.create", path=str(notes))["workspace"]["workspaceId"]
    delegations = [
        call(ToolCall("mcp__errand__subagent_claude_code", {"prompt": "Hi", "cwd": str(folder)}))
        for folder in (notes, other)
    ]
    dsh.api.script(*delegations, say("Done."))
    world.agent("claude_code").api.script(say("In the notes."))
    session = web.ask("session.create", cwd=str(notes), agentPreset="errand")["sessionId"]
    model = {"provider": "deepseek-official", "model": "deepseek-v4-flash"}
    web.ask("session.selectModel", sessionId=session, **model)
    earlier = len(dsh.api.requests)

    go = [{"type": "text", "text": "Go"}]
    web.ask("session.prompt", sessionId=session, mode="queue", content=go)

    allowed, refused = dsh.api.wait_for_requests(earlier + 3)[-1].tool_results
    web.ask("workspace.delete", workspaceId=workspace)
    assert "In the notes." in allowed
    assert "outside the allowed directories" in refused


@pytest.mark.parametrize(("name", "title"), AGENTS[:2])
def test_the_import_list_shows_the_users_words(web, world, name, title):
    # errand forgets a conversation at `gc`, and the agent keeps its thread.
    forgotten = {"ERRAND_STATE_DIR": str(world.root / "other-state")}
    world.agent(name).delegate(f"Count the {name} geese", "--keep", env=forgotten).ok()
    web.new_session(title)

    web.send(f"/import-{name.replace('_', '-')}")

    web.page.get_by_role("checkbox", name=f"Count the {name} geese").click()
    web.press("Submit")
    web.open(f"Count the {name} geese")


def test_a_thread_of_plain_codex_is_imported_once_and_continued(web, world, codex):
    web.new_session(CODEX)
    exchange(web, codex, "owl")
    others = threads(world)
    codex.api.script(say("Seen: kite."))
    codex.bare("Find the kite").ok()
    [thread] = threads(world) - others
    web.new_session(CODEX)

    web.send("/import-codex")

    web.page.get_by_role("checkbox", name="Find the kite").click()
    assert web.page.get_by_role("checkbox", name="Find the owl").count() == 0
    web.press("Submit")
    web.open("Find the kite")
    web.see("Seen: kite.")
    web.send("/import-codex")
    web.see("has no thread here that DSH lacks")

    web.restart()
    web.open("Find the kite")
    web.see("Seen: kite.")
    assert answered(exchange(web, codex, "lark"), "kite") == ["kite"]
    assert threads(world) - others == {thread}


def test_failures_show_a_code_and_the_next_step(web, world, codex):
    web.new_session(CODEX)
    exchange(web, codex, "dove")
    codex.api.script(default=fail(401))
    web.send("Hello")
    web.see("not_logged_in")
    web.see("Run `codex login`.")

    codex.configure(daily_cap={"tokens": 1})
    web.send("A refused message")
    web.see("budget_exhausted")
    codex.configure(daily_cap={"tokens": 100_000_000})

    codex.api.script(held := hold("Cut off"))
    web.send("Hello again")
    web.see("Cut off")
    assert "<earlier_message>\nA refused message" in codex.api.last.text
    [door] = world.processes("acp -p codex")
    psutil.Process(door).kill()
    web.see("connection_failed")
    web.see("Send the message again.")
    held.release()
    world.result(tasks(world)[0]["task_id"])
    assert "Hello again" in exchange(web, codex, "gull").text

    codex.log_out()
    world.agent("copilot").configure(command=["no-such-copilot"])
    try:
        web.restart()
        web.press("Select model")
        web.page.get_by_role("menuitem", name="Model").click()
        assert "codex login" in web.see(f"{CODEX} failed to load: not_logged_in").inner_text()
        assert "Install it" in web.see(f"{COPILOT} failed to load: not_installed").inner_text()
    finally:
        codex.subscription.log_in()
        world.agent("copilot").configure(command=["copilot"])
        web.page.reload()
    web.new_session(CODEX)
    exchange(web, codex, "finch")
