"""Real agents as conversation backends of the real `dsh web`, in headless Chromium.

The tests share one DSH, and each begins a session of its own.
"""

import json
from pathlib import Path

import psutil
import pytest

from dsh_web import DshWeb
from harness import ToolCall, World, call, fail, hold, say, wait_until
from harness.served import chromium
from test_conversations import PNG

CODEX, CLAUDE, COPILOT = "Codex (OpenAI)", "Claude Code (Anthropic)", "GitHub Copilot CLI"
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


def test_a_message_that_was_stopped_before_the_agent_had_it_is_not_lost(web, world, codex):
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

    assert "A stopped message" in exchange(web, codex, "raven").text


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


@pytest.mark.parametrize(("name", "title"), [("claude_code", CLAUDE), ("copilot", COPILOT)])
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
    assert "A refused message" in codex.api.last.text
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
