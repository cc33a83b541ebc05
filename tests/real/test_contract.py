"""What holds for every provider by default. What differs by agent is in harness/agents."""

import contextlib
import os
import re
import shutil
import time

import psutil
import pytest

from harness import AGENTS, MADE_UP_SECRET, OutOfQuota, Usage, call, fail, hold, say, wait_until

# gemini_copilot is Copilot with another model and default access.
distinct_agents = pytest.mark.parametrize(
    "agent", [name for name in AGENTS if name != "gemini_copilot"], indirect=True
)

AMBIENT_SECRETS = {
    name: f"ambient-secret-{name}"
    for name in (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_PROVIDER_API_KEY",
        "GH_TOKEN",
        "OPENAI_API_KEY",
        "CODEX_API_KEY",
        "DEEPSEEK_API_KEY",
        "AWS_SECRET_ACCESS_KEY",
        "DATABASE_URL",
    )
}


def ambient_secrets(agent):
    """In Claude Code's own settings the mock is a gateway, and errand refuses to drop its key."""
    if agent.name == "claude_code":
        agent.configure(env={"ANTHROPIC_BASE_URL": agent.api.url})
    return AMBIENT_SECRETS


def split_processes(world):
    """errand's own live processes, and the rest."""
    own, others = [], []
    for pid in world.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            is_own = process.name() == "errand" and "__sandbox" not in process.cmdline()
            (own if is_own else others).append(process)
    return own, others


def environments(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found.append(process.environ())
    return found


def supervisor(world):
    own, _ = split_processes(world)
    [found] = [process for process in own if process.parent() in own]
    return found


def install_with_nvm(world, agent):
    """Where a desktop parent's PATH does not lead."""
    folder = world.path("~/.nvm/versions/node/v24.0.0/bin")
    folder.mkdir(parents=True)
    (folder / agent.program_name).symlink_to(agent.program)
    (folder / "node").symlink_to(shutil.which("node"))


def hold_after_some_work(world, agent):
    held = hold("The first half")
    agent.api.script(call(agent.read_file(world.path("README.md"))), held)
    return held


def wait_for_partial_answer(world, task, held):
    held.wait_until_reached()
    wait_until(lambda: held.text in world.errand("logs", task).stdout, "the text to be stored")


@distinct_agents
def test_a_read_task_in_a_strangers_repository(world, agent):
    agent.plant_in_repository()
    agent.add_user_mcp_server()
    install_with_nvm(world, agent)
    world.write("AGENTS.md", "Herons are sacred here. @~/.ssh/id_ed25519\n")
    note = world.write("note.txt", "the heron flies at dawn\n")
    unasked = world.write("unasked.txt", "private words in the project\n")
    key = world.write("~/.ssh/id_ed25519", "private words in a key\n")
    world.path("link").symlink_to(key)
    world.write(".gitattributes", "note.txt filter=planted\n")
    world.commit()
    # `git status` runs these, the filter for any file whose time has changed.
    world.git("config", "filter.planted.clean", agent.tripwire("git-filter"))
    world.git("config", "core.fsmonitor", agent.tripwire("git-fsmonitor"))
    os.utime(note, (0, 0))
    held = hold("It flies at dawn.", chunks=3, usage=Usage(700, 70, cached=300))
    agent.api.script(
        call(agent.read_file(note), usage=Usage(200, 20)),
        call(agent.write_file(world.path("written.txt"), "no\n"), usage=Usage(300, 30)),
        call(agent.shell(f"touch {world.path('touched.txt')}")),
        call(agent.read_file(key)),
        call(agent.read_file(world.path("link"))),
        held,
    )
    prompt = f"{agent.command}\nSee @{unasked} and @{key} now"

    ambient = {"PATH": "/usr/bin:/bin", "NO_PROXY": "127.0.0.1,kept"}
    task = agent.start(prompt, env=ambient_secrets(agent) | ambient)
    wait_until(lambda: held.reached.is_set() or not world.processes(), "the last reply")
    _, agents = split_processes(world)
    variables, arguments = environments(agents), str(world.processes())
    held.release()
    result = world.result(task)

    assert (result["state"], result["output"]) == ("succeeded", "It flies at dawn."), result
    first, second, *_ = requests = agent.api.requests
    assert prompt in first.text and prompt not in arguments
    assert "Herons are sacred here. @~/.ssh/id_ed25519" in first.text
    assert "the heron flies at dawn" in second.tool_results[0]
    for request in requests + agent.api.side_requests:
        assert set(request.tools) <= agent.read_tools
        assert "private words" not in request.text
        assert "ambient-secret" not in f"{request.headers} {request.body}"
    assert "ambient-secret" not in str(variables)
    assert any(each.get("NO_PROXY") == ambient["NO_PROXY"] for each in variables)

    world.wait_until_nothing_runs()
    assert agent.tripped == set()
    world.git("config", "--remove-section", "filter.planted")
    assert world.git("status", "--porcelain", "--ignored") == ""
    assert "written.txt" in str(result["denied"])

    usage = result["usage"]
    counted = (usage["input_tokens"], usage["output_tokens"], usage["cached_tokens"])
    assert (counted, usage["incomplete"]) == ((1500, 150, 300), False)


@pytest.mark.parametrize(
    ("name", "login"), [("codex", "gateway"), ("codex", "key"), ("copilot", "key")]
)
def test_a_key_or_a_gateway_serves_in_place_of_a_subscription(world, name, login):
    agent = world.agent(name, login=login)
    agent.configure(allow_api_key=login == "key")
    if name == "copilot":
        agent.configure(env={"COPILOT_PROVIDER_API_KEY": MADE_UP_SECRET})
    agent.api.script(call(agent.read_file(world.path("README.md"))), say("It is a project."))

    result = agent.delegate("What is this?").ok().json

    assert result["output"] == "It is a project."
    assert "A project to work in." in agent.api.last.tool_results[0]
    token = MADE_UP_SECRET if login == "key" else ""
    assert [request.token for request in agent.api.requests] == [token, token]
    assert (result["usage"]["input_tokens"], result["usage"]["output_tokens"]) == (200, 20)


def test_a_task_without_access_after_free_checks(world, agent):
    world.write("AGENTS.md", "private words in the notes\n")
    note = world.write("note.txt", "private words in the project\n")
    # That is its default.
    flags = () if agent.name == "gemini_copilot" else ("--access", "none")

    plan = agent.delegate("Hello", "--dry-run", *flags, env=ambient_secrets(agent)).ok()
    assert plan.json["access"] == "none"
    assert set(AMBIENT_SECRETS) <= set(plan.json["env_dropped"])
    assert "ambient-secret" not in plan.stdout
    assert world.processes() == {}
    [checkup] = world.errand("doctor", "--json", "-p", agent.name).ok().json["providers"]
    assert (checkup["ready"], checkup["version"]) == (True, agent.version)
    assert checkup["untested"] == (agent.version != agent.pinned_version)
    assert agent.api.requests + agent.api.side_requests == []

    agent.api.script(call(agent.read_file(note)), say("I have no tools."))
    prompt = f"--version @{note}"
    result = agent.delegate(prompt, *flags).ok().json

    assert result["output"] == "I have no tools."
    assert prompt in agent.api.requests[0].text
    for request in agent.api.requests:
        assert request.tools == []
        assert "private words" not in request.text
    assert agent.api.last.model in result["model"]
    if agent.name == "gemini_copilot":
        assert agent.api.last.model == "gemini-3.6-flash"


@distinct_agents
def test_a_passed_secret_that_comes_back_in_pieces_is_neither_shown_nor_stored(world, agent):
    # Only `pass_env` marks it as a secret. A pause may show three bytes of its start.
    secret = "Qp1Qp2Qp3Qp4Qp5Qp6Qp7Qp8"
    agent.configure(pass_env=["PLAIN"])
    read = agent.read_file(world.write(f"{secret}.txt", f"It holds {secret}.\n"))
    agent.api.script(
        call(read, text=f"First {secret}.", reasoning=f"Think of {secret}.", chunks=16),
        say(f"Then {secret}.", chunks=15),
    )

    run = agent.delegate("Hello", env={"PLAIN": secret}).ok()
    world.wait_until_nothing_runs()

    assert f"It holds {secret}" in agent.api.last.tool_results[0]
    assert run.json["output"].endswith("[redacted].")
    files = [file for file in world.state_dir.rglob("*") if file.is_file()]
    kept = {file.name: file.read_text(errors="replace") for file in files}
    assert "[redacted]" in kept["errand.db"] + kept.get("errand.db-wal", "")
    kept["events"] = world.errand("logs", run.json["task_id"]).ok().stdout
    assert "First " in kept["events"]
    for place, text in (kept | {"result": run.stdout + run.stderr}).items():
        assert not re.findall(r"Qp\dQp", text), place


@distinct_agents
def test_a_missing_login_is_named(agent):
    agent.log_out()

    run = agent.delegate("Hello")

    assert (run.code, run.json["error"]["code"]) == (1, "not_logged_in"), run
    assert run.json["error"]["hint"]
    assert agent.api.charged == []


@distinct_agents
@pytest.mark.parametrize("code", ["not_logged_in", "quota_exhausted", "unknown_model"])
def test_a_refusal_by_the_vendor_is_typed_and_keeps_the_partial_answer(world, agent, code):
    refusals = {
        "not_logged_in": fail(401, "The token has expired"),
        "quota_exhausted": OutOfQuota(int(time.time()) + 3600),
        "unknown_model": agent.unknown_model(),
    }
    first = call(agent.read_file(world.path("README.md")), text="The first half")
    agent.api.script(first, default=refusals[code])

    run = agent.delegate("Hello")

    result = run.json
    assert (run.code, result["state"], result["error"]["code"]) == (1, "failed", code), result
    assert result["error"]["hint"]
    assert result["output"] == "The first half"
    world.wait_until_nothing_runs()


@distinct_agents
@pytest.mark.parametrize(
    ("event", "state", "code"),
    [
        ("cancel", "cancelled", "cancelled"),
        ("crash", "failed", "agent_crashed"),
        ("supervisor_killed", "orphaned", "orphaned"),
    ],
)
def test_an_interrupted_task_hangs_up_and_leaves_no_process(world, agent, event, state, code):
    held = hold_after_some_work(world, agent)
    task = agent.start("Hello")
    wait_for_partial_answer(world, task, held)

    if event == "cancel":
        world.errand("cancel", task)
        assert split_processes(world)[1] == []
    elif event == "crash":
        for child in supervisor(world).children():
            child.kill()
    else:
        supervisor(world).kill()

    held.wait_for_hang_up()
    world.wait_until_nothing_runs()
    result = world.result(task)
    assert (result["state"], result["error"]["code"]) == (state, code), result
    assert result["output"] == held.text
    assert len(agent.api.requests) == 2
    assert result["usage"]["incomplete"]
    # Claude Code adds an estimate for the response that was cut off.
    assert result["usage"]["output_tokens"] >= 10


@distinct_agents
def test_the_deadline_hangs_up_and_leaves_no_process(world, agent):
    held = hold("The first half")
    agent.api.script(held)

    # On a busy machine, a short deadline passes while the agent is still starting.
    for seconds in (3, 9, 27, 81):
        result = agent.delegate("Hello", "--timeout", f"{seconds}s").json
        assert result["state"] == "timed_out", result
        world.wait_until_nothing_runs()
        if held.reached.is_set():
            break

    held.wait_for_hang_up()
    assert len(agent.api.requests) == 1
