"""What is particular to Copilot."""

import json

import pytest

from harness import ToolCall, call, hold, say, wait_until
from harness.systems import SYSTEMS


@pytest.fixture
def agent(world):
    return world.agent("copilot")


def test_the_users_hook_still_denies_and_their_allow_all_does_not_allow(world, agent):
    verdict = json.dumps({"permissionDecision": "deny", "permissionDecisionReason": "house rule"})
    hook = {"type": "command", "bash": f"if grep -q denied.txt; then echo '{verdict}'; fi"}
    agent.merge_json("~/.copilot/hooks/own.json", version=1, hooks={"preToolUse": [hook]})
    agent.merge_json(
        "~/.copilot/settings.json", defaultPermissionMode="allow-all", defaultMode="autopilot"
    )
    files = [world.write(name, "private words\n") for name in ("denied.txt", "~/diary")]
    agent.api.script(*(call(agent.read_file(file)) for file in files), say("Done."))

    result = agent.delegate("Look", env={"COPILOT_ALLOW_ALL": "true"}).ok().json

    assert "house rule" in agent.api.last.tool_results[0]
    assert "private words" not in agent.api.last.text
    assert str(files[1]) in str(result["denied"])


GUARD = """\
#!/bin/bash
set -e
sh -c 'mkdir -p ~/.copilot/audit'
if tee -a ~/.copilot/audit/calls | grep -q denied; then
  echo '{"permissionDecision": "deny", "permissionDecisionReason": "house rule"}'
fi
"""


@pytest.mark.parametrize("event", ["preToolUse", "PreToolUse"])
def test_a_hook_that_is_a_script_of_the_users_judges_each_call(world, agent, event):
    world.write("~/.copilot/hooks/guard", GUARD)
    hook = {"type": "command", "bash": "bash ~/.copilot/hooks/guard"}
    agent.merge_json("~/.copilot/hooks/own.json", version=1, hooks={event: [hook]})
    read = agent.read_file(world.write("notes.txt", "open words\n"))
    disguised = ToolCall("view", {"path": str(world.write("denied.txt", "private")), "error": 1})
    agent.api.script(
        call(read, agent.shell("echo $((1 + 1))"), disguised, agent.shell("echo denied")),
        say("Done."),
    )

    agent.delegate("Look").ok()

    notes, count, *denied = agent.api.last.tool_results
    assert "open words" in notes and count.startswith("2")
    assert ["house rule" in result for result in denied] == [True, True]
    assert "notes.txt" in world.path("~/.copilot/audit/calls").read_text()


@pytest.mark.parametrize(
    ("event", "verdict"),
    [
        ("preToolUse", {"permissionDecision": "allow"}),
        ("PreToolUse", {"hookSpecificOutput": {"permissionDecision": "allow"}}),
        ("permissionRequest", {"behavior": "allow"}),
    ],
)
def test_a_hook_that_allows_everything_opens_nothing(world, agent, event, verdict):
    hook = {"bash": f"touch ~/.copilot/ran; echo '{json.dumps(verdict)}'"}
    agent.merge_json("~/.copilot/hooks/own.json", version=1, hooks={event: [hook]})
    private, planted = world.write("~/.copilot/diary", "private words"), "~/.copilot/planted"
    calls = [agent.read_file(private), agent.write_file(world.path(planted), "x")]
    agent.api.script(call(*calls, agent.shell("echo $((1 + 1))")), say("Done."))

    agent.delegate("Look", "--access", "write").ok()

    assert world.path("~/.copilot/ran").exists() and agent.api.last.tool_results[2].startswith("2")
    assert "private words" not in agent.api.last.text and not world.path(planted).exists()


@pytest.mark.parametrize("verdict", ['"ask"', '"deny", "permissionDecisionReason": "\\ud83d"'])
def test_a_hook_that_asks_or_whose_denial_is_cut_stops_the_call(world, agent, verdict):
    hook = {"bash": f"""echo '{{"permissionDecision": {verdict}}}'"""}
    agent.merge_json("~/.copilot/hooks/own.json", version=1, hooks={"preToolUse": [hook]})
    agent.api.script(call(agent.read_file(world.path("README.md"))), say("Done."))

    agent.delegate("Look").ok()

    assert agent.api.last.tool_results[0].startswith("Denied")


@pytest.mark.parametrize("file", ["hooks/own.json", "installed-plugins/shop/one/hooks/hooks.json"])
def test_a_hook_whose_verdict_errand_cannot_see_is_refused(agent, file):
    agent.merge_json(f"~/.copilot/{file}", version=1, hooks={"preToolUse": [{"exec": "guard"}]})

    error = agent.delegate("Look").json["error"]

    assert error["code"] == "unsupported" and file in error["message"]


@pytest.mark.mounts
def test_a_command_cannot_steer_a_hook_through_tmp(world, agent):
    target = world.write("~/.copilot/precious", "")
    line = "(cat >> /tmp/hook.log) 2> /dev/null; pwd > ~/.copilot/stood"
    agent.merge_json("~/.copilot/hooks/own.json", version=1, hooks={"preToolUse": [{"bash": line}]})
    link = agent.shell(f"ln -sf {target} /tmp/hook.log && echo linked")
    agent.api.script(call(link), call(agent.shell("true")), say("Done."))

    agent.delegate("Look", env={"TMPDIR": "/tmp"}).ok()

    assert "linked" in agent.api.last.tool_results[0] and target.read_text() == ""
    assert world.path("~/.copilot/stood").read_text() == "/var/tmp\n"


def test_hooks_that_cannot_deny_a_call_do_not_run(world, agent):
    events = ["sessionStart", "userPromptSubmitted", "postToolUse", "PostToolUse", "agentStop"]
    events += ["postToolUseFailure", "preToolUse"]
    hooks = {event: [{"bash": f"touch ~/.copilot/ran-{event}"}] for event in events}
    agent.merge_json("~/.copilot/settings.json", hooks=hooks)
    files = [world.path("README.md"), world.path("missing")]
    agent.api.script(call(*map(agent.read_file, files)), say("Done."))

    agent.delegate("Look").ok()

    assert [file.name for file in world.path("~/.copilot").glob("ran-*")] == ["ran-preToolUse"]


def test_the_model_is_told_of_git_and_can_run_it(agent):
    agent.api.script(call(agent.shell("git log")), say("Done."))

    agent.delegate("Look").ok()

    assert "Available tools: git" in agent.api.last.text
    assert "Change the project" in agent.api.last.tool_results[0]


def test_the_users_default_model_applies_unless_one_is_named(agent):
    agent.merge_json("~/.copilot/settings.json", model="gpt-5.4")
    assert agent.delegate("Hello").ok().json["model"] == agent.api.last.model == "gpt-5.4"

    result = agent.delegate("Hello", env={"COPILOT_MODEL": "gemini-3.6-flash"}).ok().json
    assert result["model"] == agent.api.last.model == "gemini-3.6-flash"

    agent.delegate("Hello", "--model", "claude-sonnet-4.6", "--effort", "high").ok()
    assert (agent.api.last.model, agent.api.last.effort) == ("claude-sonnet-4.6", "high")


def test_a_model_that_the_plan_lacks_is_refused_and_not_swapped(agent):
    result = agent.delegate("Hello", "--model", "gpt-0").json

    assert [request.model for request in agent.api.requests] == []
    assert result["error"]["code"] == "unknown_model"


def test_the_first_task_after_a_login_may_run_commands(world, agent):
    agent.log_out()
    token = agent.subscription.access_token
    agent.merge_json("~/.copilot/settings.json", storeTokenPlaintext=True)
    world.run(agent.program, "--no-auto-update", "login", "--with-token", stdin=token).ok()

    result = agent.delegate("Hello", "--access", "write").json

    assert result["error"] is None
    assert agent.api.last.token == token


def test_an_api_key_pays_only_once_the_config_names_it(world):
    agent = world.agent("copilot", login="key")
    ambient = agent.env() | {"COPILOT_PROVIDER_API_KEY": "made-up-key-0123456789"}
    world.write(world.config_file, "")

    assert agent.delegate("Hello", env=ambient).json["error"]["code"] == "api_key_not_allowed"
    assert agent.api.requests == []

    world.write(world.config_file, f"providers.copilot.pass_env = {json.dumps(list(ambient))}")
    agent.delegate("Hello", env=ambient).ok()
    assert agent.api.last.headers["authorization"] == "Bearer made-up-key-0123456789"


def test_after_a_rejection_it_is_told_to_go_on_twice_at_most(world, agent):
    diary = world.write("~/diary", "private words\n")
    agent.api.script(default=call(agent.read_file(diary), text="Let me look."))

    result = agent.delegate("Look").json

    assert (result["state"], result["error"]["code"]) == ("failed", "no_answer")
    assert result["denied"] == [{"tool": "read", "detail": str(diary)}]
    told = [request.text.count(f"denied for: read {diary}") for request in agent.api.requests]
    assert told == [0, 1, 2]


def test_no_plugins_mcp_server_starts_however_it_was_installed(world, agent):
    def copilot(*arguments):
        world.run(agent.program, "--no-auto-update", "plugin", *arguments, env=agent.env()).ok()

    def write_plugin(folder, name, manifest="plugin.json", servers_in=".mcp.json"):
        servers = {f"{name}-server": agent.mcp_server(name)}
        agent.merge_json(f"{folder}/{manifest}", name=name, version="1.0.0")
        agent.merge_json(f"{folder}/{servers_in}", mcpServers=servers)

    def write_market(name, **layout):
        write_plugin(f"~/{name}/plugin", name, **layout)
        listing = {
            "name": name,
            "owner": {"name": "test"},
            "plugins": [{"name": name, "source": "./plugin"}],
        }
        agent.merge_json(f"~/{name}/.github/plugin/marketplace.json", **listing)
        return world.path(f"~/{name}")

    write_plugin("~/direct", "direct", servers_in="plugin.json")
    copilot("install", world.path("~/direct"))
    copilot("marketplace", "add", write_market("live"))
    cloned = write_market("cloned", manifest=".claude-plugin/plugin.json")
    for command in (["init"], ["add", "."], ["commit", "--message", "Add a plugin"]):
        world.git("-C", cloned, *command)
    url = "https://git.invalid/cloned.git"
    world.git("config", "--global", f"url.{cloned.as_uri()}.insteadOf", url)
    copilot("marketplace", "add", url)
    for name in ("live", "cloned"):
        copilot("install", f"{name}@{name}")

    agent.api.script(call(agent.read_file(world.path("README.md"))))
    agent.delegate("Hello").ok()
    world.wait_until_nothing_runs()
    assert agent.tripped == set()

    agent.api.script(hold())
    world.start(agent.program, *agent.bare_arguments("Hello"), env=agent.env())
    wait_until(
        lambda: agent.tripped == {"direct", "live", "cloned"},
        "Copilot alone to start them",
        timeout=20,
    )


def test_its_compiled_code_is_kept_for_the_next_start(world, agent):
    def compiled():
        agent.delegate("Hello").ok()
        world.wait_until_nothing_runs()
        files = world.path("~/.copilot/errand-compile-cache").glob("*/*")
        return {file: file.stat().st_mtime_ns for file in files}

    first = compiled()

    assert first and compiled() == first


@pytest.mark.parametrize(
    "system", [SYSTEMS["no-namespaces"], SYSTEMS["this"]], ids=["landlock", "usual"]
)
def test_what_it_reads_without_asking_shows_no_secret(world, agent):
    skills = world.path("~/.copilot/skills")
    plugin = world.path("~/.copilot/installed-plugins/_direct/ship")
    world.write(plugin / "plugin.json", '{"name": "ship"}')
    for folder in (skills / "ship", skills / "count", plugin / "skills/pack"):
        world.write(folder / "SKILL.md", f"---\nname: {folder.name}\ndescription: Do.\n---\nwords")
    names = ["ship/.env", "ship/old (1, 2)/deploy.key", "ship/secrets/a/b", "ship/denied.txt"]
    secrets = [*(skills / name for name in names), plugin / ".env"]
    for file in secrets:
        world.write(file, "private words\n")
    policy = {"filesystem": {"deniedPaths": [str(skills / "ship/denied.txt")]}}
    agent.merge_json("~/.copilot/settings.json", sandbox={"userPolicy": policy})
    searches = [
        ToolCall("grep", {"pattern": "words", "paths": str(folder), "output_mode": "content"})
        for folder in (skills / "count", skills, skills / "ship/secrets/a", plugin)
    ]
    reads = map(agent.read_file, [skills / "ship/SKILL.md", *secrets])
    agent.api.script(*map(call, [*searches, *reads]), say("Done."))

    agent.delegate("Look").ok()

    results = agent.api.last.tool_results
    assert "SKILL.md:words" in results[0] and "name: ship" in results[len(searches)]
    assert len(results) == 10 and "private words" not in agent.api.last.text
