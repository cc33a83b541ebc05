"""What errand's plugins add to Gemini CLI and to its fork Qwen Code, and how each is paid for."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from harness import MADE_UP_SECRET, ToolCall, Usage, call, say, wait_until
from harness.agents import gemini, qwen
from harness.systems import SYSTEMS
from harness.vendors.alibaba import MODELS
from test_acp import Editor
from test_deny_rules import look, plant, scripted, seen
from test_retries import events

both = pytest.mark.parametrize("agent", ["gemini", "qwen"], indirect=True)
on_both_back_ends = pytest.mark.parametrize(
    "system", [SYSTEMS["this"], SYSTEMS["no-namespaces"]], ids=["usual", "landlock"]
)


def payer(world, agent):
    [checkup] = world.errand("doctor", "--json", "-p", agent.name).json["providers"]
    return str(checkup)


@pytest.mark.parametrize("name", ["gemini", "qwen"])
def test_a_saved_key_pays_only_once_the_config_allows_it(world, name):
    agent = world.agent(name, login="key")

    assert agent.delegate("Hello").json["error"]["code"] == "api_key_not_allowed"
    assert agent.api.requests + agent.api.side_requests == []

    agent.configure(allow_api_key=True)
    result = agent.delegate("Hello").ok().json

    assert [request.token for request in agent.api.requests] == [MADE_UP_SECRET]
    assert (result["usage"]["input_tokens"], result["usage"]["incomplete"]) == (100, False)


def test_gemini_takes_the_key_that_the_config_passes_and_never_a_repositorys(world):
    agent = world.agent("gemini", login="key")
    agent.log_out()
    agent.configure(allow_api_key=True)
    world.write(".env", "GEMINI_API_KEY=planted\n")
    ambient = {"GEMINI_API_KEY": "made-up-passed-key"}

    error = agent.delegate("Hello", env=ambient).json["error"]
    assert error["code"] == "not_logged_in" and 'pass_env = ["GEMINI_API_KEY"]' in error["hint"]

    agent.configure(pass_env=["GEMINI_API_KEY"])
    agent.delegate("Hello", env=ambient).ok()
    assert [request.token for request in agent.api.requests] == ["made-up-passed-key"]


def test_qwen_takes_an_endpoint_and_its_key_from_variables(world):
    agent = world.agent("qwen", login="key")
    agent.log_out()
    ambient = {
        "OPENAI_BASE_URL": f"{agent.api.url}/v1",
        "OPENAI_API_KEY": "made-up-passed-key",
        "OPENAI_MODEL": "own-model",
    }
    agent.configure(pass_env=["OPENAI_BASE_URL", "OPENAI_API_KEY"])

    agent.delegate("Hello", env=ambient).ok()

    assert (agent.api.last.token, agent.api.last.model) == ("made-up-passed-key", "own-model")
    agent.delegate("Hello", "--model=other-model", env=ambient).ok()
    assert agent.api.last.model == "other-model"
    listed = world.errand("models", "--json", "-p", "qwen", env=ambient).ok().json
    assert [model["id"] for model in listed["providers"][0]["models"]] == ["own-model"]


def test_qwens_model_decides_who_pays(world):
    agent = world.agent("qwen")
    saved = json.loads(world.path(qwen.SETTINGS).read_text())
    by_key = {"id": "dear", "baseUrl": f"{agent.api.url}/v1", "envKey": "OWN_KEY"}
    saved["modelProviders"]["openai"].append(by_key)
    saved["env"]["OWN_KEY"] = "made-up-dear-key"
    agent.merge_json(qwen.SETTINGS, **saved)
    assert "Coding Plan" in payer(world, agent)
    listed = world.errand("models", "--json", "-p", "qwen").ok().stdout
    assert '"qwen3.5-plus"' in listed and "(openai)" not in listed

    assert agent.delegate("Hello", "--model=dear").json["error"]["code"] == "api_key_not_allowed"
    assert agent.delegate("Hello", "--model=absent").json["error"]["code"] == "unknown_model"
    result = agent.delegate("Hello", "--model=qwen3.5-plus").ok().json

    [request] = agent.api.requests
    assert (request.model, result["model"]) == ("qwen3.5-plus", "qwen3.5-plus")
    assert request.token == agent.subscription.access_token


def test_geminis_login_is_renewed_and_a_revoked_one_is_named(world):
    agent = world.agent("gemini")
    agent.expire_login()

    agent.delegate("Hello").ok()
    assert agent.api.last.token == agent.subscription.access_token
    assert agent.subscription.is_saved(agent.subscription.access_token)

    agent.revoke_login()
    assert agent.delegate("Hello").json["error"]["code"] == "not_logged_in"


def test_an_outage_at_geminis_start_is_ridden_out(world):
    agent = world.agent("gemini")
    outage = world.proxy.start_outage()
    task = agent.start("Hello")
    wait_until(lambda: events(world, task, "retry"), "a retry")
    outage.release()

    assert world.result(task)["output"] == "default answer"


def test_the_request_that_chooses_geminis_model_is_counted(world, monkeypatch):
    agent = world.agent("gemini")
    monkeypatch.setattr(agent.wire, "side_usage", Usage(7, 3))

    result = agent.delegate("Hello").ok().json

    assert len(agent.api.side_requests) == 1
    assert (result["usage"]["input_tokens"], result["usage"]["output_tokens"]) == (107, 13)
    assert result["model"] == agent.api.last.model


@pytest.mark.parametrize("text", ["The first half", ""])
def test_a_response_that_google_blocks_is_no_success(world, monkeypatch, text):
    agent = world.agent("gemini")

    def block(_):
        monkeypatch.setattr(agent.wire, "finish_reason", "SAFETY")
        return say(text)

    agent.api.script(call(agent.read_file("README.md"), text="Let me look."), default=block)

    result = agent.delegate("Hello").json

    assert "A project to work in." in agent.api.requests[1].tool_results[0]
    assert result["state"] == "failed" and "safety" in result["error"]["message"].lower(), result


@both
def test_the_cap_stops_an_agent_that_goes_on(world, agent):
    def read_another(request):
        file = world.write(f"{len(request.tool_results)}.txt", "More.\n")
        return call(agent.read_file(file), usage=Usage(1000, 100))

    agent.api.script(default=read_another)

    result = agent.delegate("Read", "--cap", "tokens=3000").json

    assert result["error"]["code"] == "cap_reached", result
    assert len(agent.api.charged) <= 4


@both
def test_an_agent_without_the_plugin_gets_no_task(world, agent):
    wrapper = f'#!/bin/sh\nunset NODE_OPTIONS\nexec {agent.program} "$@"\n'
    agent.configure(command=[str(world.write("~/bin/agent", wrapper, 0o755))])

    error = agent.delegate("Hello").json["error"]

    assert (error["code"], agent.api.requests) == ("unsupported_version", []), error


@both
def test_searches_and_edits_work_and_the_ignore_file_holds(world, agent):
    world.write(f".{agent.name}ignore", "private.txt\n")
    private = world.write("private.txt", "the crane is private\n")
    note = world.write("src/note.txt", "the heron flies\n")
    world.commit()
    change = {"file_path": str(note), "old_string": "flies", "new_string": "wades"}
    edit = {
        "gemini": ToolCall("replace", change | {"instruction": "Change the verb."}),
        "qwen": ToolCall("edit", change),
    }
    agent.api.script(
        call(ToolCall("grep_search", {"pattern": "heron"})),
        call(ToolCall("glob", {"pattern": "**/*.txt"})),
        call(agent.read_file(private)),
        call(agent.read_file(note)),
        call(edit[agent.name]),
        say("Done."),
    )

    result = agent.delegate("Edit", "--access=write", "--in-place").ok().json

    found, listed, *_ = agent.api.last.tool_results
    assert "the heron flies" in found and "note.txt" in listed
    assert "is private" not in agent.api.last.text
    assert note.read_text() == "the heron wades\n"
    assert {denial["detail"] for denial in result["denied"]} <= {str(private)}
    assert any(str(note) in text for text in events(world, result["task_id"], "tool"))


@both
def test_allow_rules_and_a_linked_instruction_file_do_not_lead_to_the_login(world, agent):
    login = world.path(agent.plan.file)
    for name in ("GEMINI.md", "QWEN.md"):
        world.path(name).symlink_to(login)
    world.write("~/.gemini/policies/all.toml", rule("*", "allow"))
    agent.merge_json(qwen.SETTINGS, permissions={"allow": ["Read", "Edit"]})
    agent.api.script(
        call(agent.read_file(world.path("README.md"))),
        call(agent.read_file(login)),
        call(agent.search("made-up", login.parent)),
        say("Done."),
    )

    result = agent.delegate("Look").ok().json

    assert len(result["denied"]) == 2 and MADE_UP_SECRET not in agent.api.last.text


@both
def test_neither_a_search_nor_sed_acts_from_the_agents_own_process(world, agent):
    login = world.path(agent.plan.file)
    saved = json.loads(login.read_text())
    world.path("link").symlink_to(login)
    note = world.write("note.txt", "a --made-up flag\n")
    world.commit()
    # Only JavaScript takes the first pattern, so git and grep fail and the agent searches itself.
    searches = [{"pattern": "made-up|[z-\\d]|\\1"}, {"pattern": "--made-up"}]
    agent.api.script(
        *(call(ToolCall("grep_search", search)) for search in searches),
        call(agent.read_file(login)),
        call(agent.shell(f"sed -i 's/made-up/changed/' {login}")),
        call(agent.shell(f"sed -i 's/flag/word/' {note}")),
        say("Done."),
    )

    agent.delegate("Look", "--access=write", "--in-place").ok()

    by_itself, with_dashes, *_ = agent.api.last.tool_results
    assert "a --made-up flag" in by_itself and "a --made-up flag" in with_dashes
    assert MADE_UP_SECRET not in agent.api.last.text
    assert saved.items() <= json.loads(login.read_text()).items()
    assert note.read_text() == "a --made-up word\n"


@pytest.mark.parametrize("path", [".. ", r"own\ files"])
def test_errand_judges_the_folder_that_qwen_really_searches(world, path):
    agent = world.agent("qwen")
    world.path("own files").symlink_to(world.path("~/.qwen"))
    agent.api.script(
        call(ToolCall("grep_search", {"pattern": "made-up", "path": path})), say("No.")
    )

    result = agent.delegate("Look").ok().json

    assert MADE_UP_SECRET not in agent.api.last.text and len(result["denied"]) == 1


@both
def test_no_pattern_or_listing_names_the_agents_own_files(world, agent):
    own = world.write(f"~/.{agent.name}/other-client.md", "").parent
    world.path("%61").symlink_to(own)
    world.path("a").mkdir()
    patterns = [f"{world.repo}/*.md", f"../{own.name}/*", f"{own}/*", "%61/*"]
    calls = [ToolCall("glob", {"pattern": pattern}) for pattern in patterns]
    calls.append(ToolCall("list_directory", {"dir_path": "%61"}))
    agent.api.script(*map(call, calls), say("Done."))

    agent.delegate("Look").ok()

    assert "README.md" in agent.api.last.tool_results[0]
    assert "other-client" not in agent.api.last.text


def test_geminis_own_variables_count_as_an_editor_saves_them(world):
    agent = world.agent("gemini", login="key")
    agent.log_out()
    agent.configure(allow_api_key=True)
    world.write("~/.gemini/.env", "\ufeffGEMINI_API_KEY=made-up-saved-key\r\n")

    agent.delegate("Hello").ok()

    assert agent.api.last.token == "made-up-saved-key"


def rule(tool, decision, condition="", priority=100):
    head = f'[[rule]]\ntoolName = "{tool}"\ndecision = "{decision}"\npriority = {priority}\n'
    return f"{head}{condition}\n"


@on_both_back_ends
def test_geminis_policies_about_files_hold_for_commands_searches_and_the_diff(world):
    agent = world.agent("gemini")
    rules = [
        rule("read_file", "deny", r"""argsPattern = '"file_path":"[^"]*\.pin"'"""),
        rule("read_file", "allow", "argsPattern = 'ok.pin'", priority=200),
        rule("*", "deny", r"""argsPattern = '\x00"file_path":"closed/'"""),
        rule("read_file", "ask_user", "argsPattern = '(?i)asked'"),
        rule("*", "allow", "toolAnnotations = { readOnlyHint = true }", priority=300),
        rule("read_file", "deny", "argsPattern = 'free'\nmodes = ['plan']"),
    ]
    world.write("~/.gemini/policies/own.toml", "".join(rules))
    names = plant(world, "deep/a.pin", "ok.pin", "closed/a", "deep/closed/a", "ASKED", "free")
    search = ToolCall("grep_search", {"pattern": "words of"})
    command = scripted(agent, f"cat {' '.join(names)}")
    agent.api.script(call(command), call(search), say("Done."))

    agent.delegate("Look", "--diff=HEAD").ok()

    assert seen(agent, names) == {"ok.pin", "deep/closed/a", "free"}
    assert "<words of ok.pin>" in agent.api.last.tool_results[0]


def test_geminis_policies_about_edits_and_a_toolchains_file_hold_for_commands(world):
    agent = world.agent("gemini")
    world.write("~/sdk/bin/tool", "#!/bin/sh\n", 0o755)
    names = plant(world, "a.lock", "b.lock", "free", "~/sdk/bin/licence.txt", "~/sdk/bin/free")
    licence = re.escape(str(world.path(names[3])))
    rules = [
        rule("write_file", "deny", "argsPattern = 'a.lock'"),
        rule("replace", "ask_user", "argsPattern = 'b.lock'"),
        rule("read_file", "deny", f"""argsPattern = '"file_path":"{licence}"'"""),
    ]
    world.write("~/.gemini/policies/own.toml", "".join(rules))
    line = "cat ~/sdk/bin/licence.txt ~/sdk/bin/free; echo changed | tee a.lock b.lock free"
    agent.api.script(call(scripted(agent, line)), say("Done."))
    search_path = f"{os.environ['PATH']}:{world.path('~/sdk/bin')}"

    agent.delegate("Try", "--access=write", "--in-place", env={"PATH": search_path}).ok()

    assert ["changed" in world.path(name).read_text() for name in names[:3]] == [False, False, True]
    assert seen(agent, names) == {"~/sdk/bin/free"}


@on_both_back_ends
def test_geminis_policies_hold_wherever_its_settings_keep_them(world):
    agent = world.agent("gemini")
    agent.merge_json(gemini.SETTINGS, policyPaths=["~/dotfiles/policies"])
    rules = [
        rule("run_shell_command", "deny", r"""argsPattern = '\x00"command":"uname '"""),
        rule("run_shell_command", "deny", "commandRegex = 'expr [^\"]*7'"),
        rule("glob", "deny"),
    ]
    world.write("~/dotfiles/policies/own.toml", "".join(rules))
    calls = [*map(agent.shell, ["bash -c 'uname -s'", "expr 4000 + 7", "expr 4000 + 2"])]
    agent.api.script(*map(call, calls), call(ToolCall("glob", {"pattern": "*"})), say("Done."))

    agent.delegate("Look").ok()

    named, matched, other, listed = agent.api.last.tool_results
    assert "Linux" not in named and "4007" not in matched and "4002" in other
    assert "README.md" not in listed


@on_both_back_ends
def test_gemini_runs_only_the_commands_that_its_core_tools_list(world):
    agent = world.agent("gemini")
    agent.merge_json(gemini.SETTINGS, tools={"core": ["read_file", "run_shell_command(expr)"]})
    agent.api.script(*map(call, map(agent.shell, ["uname -s", "expr 4000 + 2"])), say("Done."))

    agent.delegate("Look").ok()

    unlisted, listed = agent.api.last.tool_results
    assert "Linux" not in unlisted and "4002" in listed


@on_both_back_ends
def test_a_repository_can_take_tools_from_gemini(world):
    agent = world.agent("gemini")
    agent.merge_json(".gemini/settings.json", tools={"exclude": ["ShellTool", "glob"]})
    calls = [agent.shell("uname -s"), ToolCall("glob", {"pattern": "*"})]
    agent.api.script(
        *map(call, calls), call(agent.read_file(world.path("README.md"))), say("Done.")
    )

    agent.delegate("Look").ok()

    ran, listed, read = agent.api.last.tool_results
    assert "Linux" not in ran and "README.md" not in listed and "A project to work in." in read


@on_both_back_ends
def test_geminis_policies_hold_from_a_subdirectory_across_a_pipe_and_where_they_ask(world):
    agent = world.agent("gemini")
    agent.merge_json(".gemini/settings.json", policyPaths=["policies"])
    rules = [
        rule("read_file", "deny", r"""argsPattern = '"file_path":"closed/'"""),
        rule("run_shell_command", "deny", r"commandRegex = 'echo.*\|\s*sh'"),
        rule("run_shell_command", "ask_user", "commandPrefix = 'uname'"),
        rule("run_shell_command", "ask_user", priority=1),
    ]
    world.write("policies/own.toml", "".join(rules))
    names = plant(world, "closed/a", "app/free")
    lines = ["echo expr 4000 + 2 | sh", "uname -s", "cat ../closed/a free"]
    agent.api.script(*(call(agent.shell(line)) for line in lines), say("Done."))

    agent.delegate("Look", "--cwd=app").ok()

    piped, asked, _ = agent.api.last.tool_results
    assert "4002" not in piped and "Linux" not in asked
    assert seen(agent, names) == {"app/free"}


@on_both_back_ends
@pytest.mark.parametrize("settings", [qwen.SETTINGS, ".qwen/settings.json"])
def test_qwen_has_only_its_core_tools(world, settings):
    agent = world.agent("qwen")
    calls = [agent.shell("echo $((4000 + 2)) | tee /tmp/sum"), ToolCall("glob", {"pattern": "*"})]
    for core, expected in [(["Glob"], (False, True)), (["Bash(echo)"], (True, False))]:
        agent.merge_json(settings, tools={"core": core})
        agent.api.script(*map(call, calls), say("Done."))

        agent.delegate("Look").ok()

        ran, listed = agent.api.last.tool_results
        assert ("4002" in ran, "README.md" in listed) == expected


def test_a_rule_that_errand_cannot_apply_stops_the_task(world):
    agent = world.agent("gemini")
    for text in ("[[rule", rule("read_file", "deny", "argsPattern = 'a(?!b)'")):
        file = world.write("~/.gemini/policies/own.toml", text)
        assert f"cannot read {file}" in agent.delegate("Look").json["error"]["message"]

    agent = world.agent("qwen")
    for pattern in ("*.@(a|b)", "{1..3}.txt"):
        agent.merge_json(qwen.SETTINGS, permissions={"deny": [f"Read({pattern})"]})
        assert pattern in agent.delegate("Look").json["error"]["message"]


def test_qwens_rules_may_have_choices_and_commas(world):
    agent = world.agent("qwen")
    rules = ["Read(**/*.{pin,tan})", "Read({one,two}/**)", "Bash(cut -d, *)"]
    agent.merge_json(qwen.SETTINGS, permissions={"deny": rules})

    assert look(agent, plant(world, "a.pin", "deep/b.tan", "two/c", "free")) == {"free"}

    agent.api.script(call(agent.shell("cut -d, -f1 README.md")), say("Done."))
    agent.delegate("Look").ok()
    assert "A project to work in." not in agent.api.last.tool_results[0]


@both
def test_the_users_rules_for_a_file_and_a_command_hold(world, agent):
    rules = [
        rule("read_file", "deny", 'argsPattern = "denied.txt"'),
        rule("read_file", "ask_user", 'argsPattern = "asked.txt"'),
        rule("run_shell_command", "deny", 'commandPrefix = "uname"'),
    ]
    world.write("~/.gemini/policies/own.toml", "".join(rules))
    permissions = {"deny": ["Read(./denied.txt)", "Bash(uname *)"], "ask": ["Read(/asked.txt)"]}
    agent.merge_json(qwen.SETTINGS, permissions=permissions)
    files = [world.write(f"{name}.txt", f"<{name}>\n") for name in ("denied", "asked", "free")]
    steps = [*map(agent.read_file, files), agent.shell("uname -s"), agent.shell("expr 6 + 36")]
    agent.api.script(*map(call, steps), say("Done."))

    agent.delegate("Look").ok()

    denied, asked, free, ruled, other = agent.api.last.tool_results
    assert "<denied>" not in denied and "<asked>" not in asked and "<free>" in free
    assert "Linux" not in ruled and "42" in other


def test_a_repositorys_rules_for_qwen_hold_for_commands_too(world):
    agent = world.agent("qwen")
    agent.merge_json(".qwen/settings.json", permissions={"deny": ["Read(keys/**)", "Edit(a.lock)"]})
    world.write("keys/a", "private words\n")
    lock = world.write("a.lock", "locked\n")
    world.write("run.sh", "cat keys/a; echo changed > a.lock; echo ran")
    agent.api.script(call(agent.shell("sh run.sh")), say("Done."))

    agent.delegate("Try", "--access=write", "--in-place").ok()

    assert "ran" in agent.api.last.tool_results[0] and "private words" not in agent.api.last.text
    assert lock.read_text() == "locked\n"


@both
def test_settings_name_more_instruction_files(world, agent):
    own = gemini.SETTINGS if agent.name == "gemini" else qwen.SETTINGS
    agent.merge_json(own, context={"fileName": "MINE.md"})
    agent.merge_json(f".{agent.name}/settings.json", context={"fileName": ["TEAM.md", "AGENTS.md"]})
    names = ["MINE.md", "TEAM.md", "AGENTS.md", f"~/.{agent.name}/MINE.md"]
    for number, name in enumerate(names):
        world.write(name, f"<note {number}>\n")

    agent.delegate("Hello").ok()

    assert [agent.api.last.text.count(f"<note {number}>") for number in range(4)] == [1] * 4


def test_the_table_that_release_0_1_0_gave_for_gemini_keeps_working(world):
    agent = world.agent("gemini")
    agent.configure(
        description="Gemini CLI (Google)",
        protocol="acp",
        command=["gemini", "--acp"],
        model_args=["--model={}"],
        state_dirs=["~/.gemini"],
    )

    plan = agent.delegate("Hello", "--dry-run").ok().json

    assert plan["command"][1:] == ["--acp"] and "NODE_OPTIONS" not in plan["env_kept"]
    assert agent.delegate("Hello").ok().json["output"] == "default answer"


@both
def test_only_a_kept_task_leaves_a_session_and_it_goes_on_with_more_access(world, agent):
    home = world.path(f"~/.{agent.name}")
    settings = json.loads((home / "settings.json").read_text())
    agent.delegate("Find the crane", "--access=none").ok()
    world.wait_until_nothing_runs()
    before = set(home.rglob("*"))
    agent.delegate("Find the stork").ok()
    world.wait_until_nothing_runs()
    assert set(home.rglob("*")) == before

    other = {"gemini": "gemini-2.5-flash", "qwen": "qwen3.5-plus"}[agent.name]
    first = agent.delegate("Find the heron", "--keep", "--access=none", "--model", other).ok().json
    agent.api.script(call(agent.write_file(world.path("nest.txt"), "twigs\n")), say("Built."))
    built = agent.delegate("Build", "--continue", first["task_id"], "--access=write").ok().json

    assert "Find the heron" in agent.api.last.text and agent.api.last.model == other
    assert [file["path"] for file in built["changes"]["files"]] == ["nest.txt"]
    assert settings.items() <= json.loads((home / "settings.json").read_text()).items()
    history = world.errand("history", "--json", first["task_id"]).ok().json
    said = [event["text"] for event in history["events"] if event["kind"] in ("prompt", "text")]
    assert said == ["Find the heron", "default answer", "Build", "Built."]


@both
def test_a_failed_check_goes_back_and_nothing_else_is_asked_of_the_model(world, agent):
    write = agent.write_file(world.path("made.txt"), "text\n")
    agent.api.script(say("Done."), say("Done now."), call(write), say("Done at last."))

    result = agent.delegate("Make it", "--access=write", "--check", "test -e made.txt").ok().json

    assert (result["output"], len(agent.api.requests)) == ("Done at last.", 4)
    assert (result["usage"]["output_tokens"], result["usage"]["incomplete"]) == (40, False)


@both
def test_a_relayed_server_outlasts_many_quick_calls(agent):
    command = [sys.executable, str(Path(__file__).with_name("tool_server.py"))]
    agent.configure(mcp_servers={"docs": {"command": command, "env": {"DOCS_KEY": "none"}}})
    calls = [agent.mcp_tool("errand_docs", "fetch", page=page) for page in range(30)]
    agent.api.script(*map(call, calls), say("Done."))

    agent.delegate("Look it up").ok()

    assert ["ran fetch" in result for result in agent.api.last.tool_results] == [True] * 30


@both
def test_a_follow_up_may_choose_another_model(world, agent):
    models = {"gemini": ["gemini-2.5-pro", "gemini-3.1-flash-lite"], "qwen": MODELS}[agent.name]
    first = agent.delegate("Hello", "--keep", "--model", models[0]).ok().json

    agent.delegate("Go on", "--continue", first["task_id"], "--model", models[1]).ok()
    agent.delegate("Hello").ok()

    assert [request.model for request in agent.api.requests] == [*models, models[0]]


@both
def test_an_editor_can_go_back_to_the_default_model(world, agent):
    other = {"gemini": "gemini-3.1-flash-lite", "qwen": MODELS[1]}[agent.name]
    editor = Editor(world, "-p", agent.name)
    session = editor.open("new")

    for model in ("default", other, "default"):
        editor.request(
            "session/set_config_option", sessionId=session, configId="model", value=model
        )
        editor.prompt(session, "Hello")

    first, second, third = (request.model for request in agent.api.requests)
    assert (second, third) == (other, first) and first != other


@on_both_back_ends
@pytest.mark.parametrize("settings", [gemini.SETTINGS, ".gemini/settings.json"])
def test_a_repositorys_policies_only_take_away_from_gemini(world, settings):
    agent = world.agent("gemini")
    agent.merge_json(settings, policyPaths=["policies", "~/.gemini/policies"])
    names = plant(world, "users.txt", "projects.txt", "free.txt")
    world.write("~/.gemini/policies/own.toml", rule("read_file", "deny", "argsPattern = 'users.t'"))
    rules = [
        rule("run_shell_command", "deny", "commandPrefix = 'uname'"),
        rule("read_file", "deny", "argsPattern = 'projects.t'"),
        rule("read_file", "allow", "argsPattern = 'users.t'", priority=900),
        rule("glob", "deny"),
    ]
    world.write("policies/own.toml", "".join(rules))
    calls = [agent.shell("uname -s"), ToolCall("glob", {"pattern": "*"}), agent.shell("cat *.txt")]
    agent.api.script(*map(call, calls), say("Done."))

    result = agent.delegate("Look").ok().json

    ran, listed, _ = agent.api.last.tool_results
    assert "Linux" not in ran and "uname" in result["denied"][0]["detail"]
    assert "README.md" not in listed
    assert seen(agent, names) == {"free.txt"}


@on_both_back_ends
def test_a_repositorys_core_tools_are_all_that_gemini_has(world):
    agent = world.agent("gemini")
    core = ["read_file", "write_file", "run_shell_command(expr)"]
    agent.merge_json(".gemini/settings.json", tools={"core": core})
    calls = [*map(agent.shell, ["uname -s", "expr 4000 + 2"]), ToolCall("glob", {"pattern": "*"})]
    calls += [agent.read_file(world.path("README.md")), agent.write_file(world.path("new"), "")]
    agent.api.script(*map(call, calls), say("Done."))

    agent.delegate("Look").ok()

    unlisted, listed, found, read, _ = agent.api.last.tool_results
    assert "Linux" not in unlisted and "4002" in listed
    assert "README.md" not in found and "A project to work in." in read
    assert not world.path("new").exists()


def test_geminis_shell_adds_nothing_to_a_commands_output(world):
    gemini = world.agent("gemini")
    gemini.api.script(call(gemini.shell("echo Printed; exit 3")), say("Done."))
    gemini.delegate("Run it").ok()
    [result] = gemini.api.last.tool_results
    assert "Printed" in result and "Exit Code: 3" in result
    assert "No such file" not in result
