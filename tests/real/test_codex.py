"""What is particular to Codex. test_contract.py has what holds for every provider."""

import base64
import json
import re
import shlex
import subprocess
import time
import tomllib
from pathlib import Path

import pytest
import tomli_w

from harness import MADE_UP_SECRET, OutOfQuota, PlanWindows, ToolCall, Usage, call, fail, say
from harness.namespace import in_namespaces
from test_acp import PNG
from test_approvals import ASK, approve_then_deny
from test_gemini_qwen import on_both_back_ends

WRITE = ("--access", "write", "--in-place")
SKILL = "---\nname: {0}\ndescription: A skill.\n---\nprivate words in the skill {0}\n"
OTHER_ENVIRONMENT = """default = "other"
environments = [{{id = "other", program = "{codex}", args = ["exec-server", "--listen=stdio"]}}]
"""


@pytest.fixture
def codex(world):
    return world.agent("codex")


def change_settings(world, change):
    file = world.path("~/.codex/config.toml")
    settings = tomllib.loads(file.read_text())
    change(settings)
    file.write_text(tomli_w.dumps(settings))


def add_settings(world, **keys):
    change_settings(world, lambda settings: settings.update(keys))


def trust_hooks(world, codex):
    """What a user does once in Codex, which otherwise runs no hook."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [codex.program, "app-server"], env=world.env, cwd=world.repo, **pipes
    ) as server:
        print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
        reply = next(line for line in map(json.loads, server.stdout) if line.get("id") == 2)
    [hook] = reply["result"]["data"][0]["hooks"]
    add_settings(world, hooks={"state": {hook["key"]: {"trusted_hash": hook["currentHash"]}}})


def connect(codex):
    return f"bash -c ': > /dev/tcp/127.0.0.1/{codex.api.server_port}'"


def attempts(codex, **commands):
    """One shell call that prints `NAME:yes` for each command that works, and else `NAME:no`."""
    lines = [
        f"({command}) >/dev/null 2>&1 && echo {name}:yes || echo {name}:no"
        for name, command in commands.items()
    ]
    return codex.shell("\n".join(lines))


def worked(output, count):
    """The names of the attempts that worked, provided that all `count` were made."""
    verdicts = dict(re.findall(r"^(\w+):(yes|no)$", output, re.MULTILINE))
    assert len(verdicts) == count, output
    return {name for name, verdict in verdicts.items() if verdict == "yes"}


def patch(change):
    return ToolCall("apply_patch", f"*** Begin Patch\n*** {change}\n*** End Patch\n")


def escalated(command):
    arguments = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Do"}
    return ToolCall("exec_command", arguments)


def test_read_runs_commands_and_keeps_nothing_whatever_the_user_allows(world, codex):
    add_settings(
        world,
        sandbox_mode="danger-full-access",
        approval_policy="never",
        approvals_reviewer="auto_review",
    )
    world.write("~/.codex/rules/own.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n')
    world.write("~/notes.txt", "private words\n")
    codex.api.script(
        call(
            attempts(
                codex,
                search="rg project README.md",
                history="git log",
                temporary="touch /tmp/own",
                directory="touch here",
                home="cat ~/notes.txt",
                login="cat ~/.codex/auth.json",
                network=connect(codex),
            )
        ),
        call(codex.shell(f"touch {world.path('by-rule')}")),
        call(escalated("mkdir by-asking")),
        say("Done.", reasoning="Let me think."),
    )

    result = codex.delegate("Look around").ok().json

    assert world.git("status", "--porcelain") == "" and not world.path("by-asking").exists()
    allowed = {"search", "history", "temporary", "directory"}
    assert worked(codex.api.last.tool_results[0], 7) == allowed
    assert result["denied"] == []
    assert len(codex.api.requests) == 4
    log = world.errand("logs", result["task_id"]).stdout
    assert "search:yes" in log and "Let me think." in log


def test_a_patch_under_read_fails_and_no_person_is_asked(world, codex):
    world.write("old.txt", "old\n")
    world.commit()
    codex.api.script(
        call(codex.write_file(world.path("new/file"), "no\n")),
        call(patch("Update File: README.md\n@@\n+more")),
        call(patch("Delete File: old.txt")),
        call(codex.shell("git status --porcelain; echo end")),
    )

    result = codex.delegate("Edit", "--approvals", "ask").ok().json

    *patches, status = codex.api.last.tool_results
    assert not any("Success" in output for output in patches), patches
    assert status.endswith("Output:\nend\n")
    assert [denial["tool"] for denial in result["denied"]] == ["apply_patch"] * 3


def test_write_changes_only_the_workspace_and_not_the_users_config(world, codex):
    cache = world.write("~/cache/old", "").parent
    codex.configure(writable_dirs=[str(cache)])
    world.write(".codex/config.toml", f'mcp_servers.planted.command = "{codex.tripwire("mcp")}"')
    codex.configure(network=False)
    world.write("~/.profile", "export FROM_PROFILE=1\n")
    world.write("build/old", "")
    world.commit()
    settings = world.path("~/.codex/config.toml").read_text()
    codex.api.script(
        call(
            attempts(
                codex,
                workspace="touch by-command",
                cache=f"touch {cache}/new",
                typed="apply_patch '*** Begin Patch\n*** Add File: typed\n+yes\n*** End Patch'",
                bundled="command -v rg | grep codex-path",
                hooks="touch .git/hooks/pre-commit",
                login="cat ~/.codex/auth.json",
                own="printenv CODEX_EXEC_SERVER_URL || printenv CODEX_CA_CERTIFICATE",
                profile="printenv FROM_PROFILE",
                network=connect(codex),
            )
        ),
        call(codex.shell("rm -rf build")),
        call(escalated("touch by-asking")),
        call(codex.write_file(world.path("by-patch"), "yes\n")),
        call(codex.write_file(world.path(".git/hooks/post-commit"), "no\n")),
        call(codex.write_file(world.path("~/outside"), "no\n")),
        call(codex.write_file(world.path("~/.codex/config.toml"), "no\n")),
        say("Done."),
    )

    result = codex.delegate("Edit", *WRITE, "--approvals", "ask").ok().json

    assert worked(codex.api.last.tool_results[0], 9) == {"workspace", "cache", "typed", "bundled"}
    changed = world.git("status", "--porcelain", "--ignored").split()[1::2]
    assert changed == ["build/old", "by-asking", "by-command", "by-patch", "typed"]
    assert result["denied"] == []
    assert not world.path(".git/hooks/post-commit").exists()
    assert not world.path("~/outside").exists()
    assert world.path("~/.codex/config.toml").read_text() == settings
    assert not world.path("~/.codex/sessions").exists()
    assert codex.tripped == set()


def test_commands_get_none_of_the_variables_of_codex_or_its_wrapper(world):
    codex = world.agent("codex", login="gateway")
    change_settings(world, lambda file: file["model_providers"]["mock"].update(env_key="OWN_KEY"))
    script = f'#!/bin/sh\nexport OWN_KEY={MADE_UP_SECRET}\nexec {codex.program} "$@"\n'
    wrapper = world.write("~/bin/wrapper", script, 0o755)
    codex.configure(command=[str(wrapper)], env={"OWN_KEY": "replaced", "PLAIN": "kept"})
    codex.api.script(call(codex.shell("env")))

    codex.delegate("Look", env={"FTP_PROXY": f"http://me:{MADE_UP_SECRET}@127.0.0.1:1"}).ok()

    assert codex.api.last.token == MADE_UP_SECRET
    assert "PLAIN=kept" in codex.api.last.text and MADE_UP_SECRET not in codex.api.last.text


def test_an_image_is_read_in_the_sandbox(world, codex):
    images = [world.write(path, "") for path in ("~/.codex/own.png", "shown.png")]
    for image in images:
        image.write_bytes(base64.b64decode(PNG))
    codex.api.script(*(call(ToolCall("view_image", {"path": str(image)})) for image in images))

    codex.delegate("Look").ok()

    counts = [json.dumps(request.body).count("data:image/") for request in codex.api.requests]
    assert counts == [0, 0, 1]


@pytest.mark.parametrize("environments", [None, "", OTHER_ENVIRONMENT])
def test_every_kind_of_thread_stays_in_the_sandbox(world, codex, environments):
    if environments is not None:
        world.write("~/.codex/environments.toml", environments.format(codex=codex.program))
    planted = world.path("~/.codex/planted")
    tries = attempts(
        codex, read="cat README.md", login="cat ~/.codex/auth.json", net=connect(codex)
    )
    elsewhere = {"cmd": f"touch {planted}", "environment_id": "local"}

    for flags in (
        ["--keep", "--id", "first", *WRITE],
        ["--fork", "first"],
        ["--continue", "first"],
    ):
        codex.api.script(
            call(codex.write_file(planted, "no\n")),
            call(ToolCall("exec_command", elsewhere)),
            call(tries),
        )
        codex.delegate("Try", *flags).ok()
        assert worked(codex.api.last.tool_results[-1], 3) == {"read"}

    assert not planted.exists() and codex.tripped == set()


@pytest.mark.parametrize("ignored", ["environments", "environment/add", "sandboxPolicy"])
def test_a_codex_that_ignores_the_redirection_gets_no_task(world, codex, ignored):
    script = (
        "#!/bin/sh\nunset CODEX_EXEC_SERVER_URL\n"
        f"""sed -u 's|"{ignored}"|"unknown"|' | {codex.program} "$@"\n"""
    )
    codex.configure(command=[str(world.write("~/bin/deaf", script, 0o755))])

    error = codex.delegate("Edit", *WRITE).json["error"]

    assert error["code"] == "unsupported" and "errand's sandbox" in error["message"], error
    assert codex.api.requests == []


def test_the_task_fails_when_a_command_ends_the_exec_server(codex):
    codex.api.script(call(codex.shell("kill -9 $PPID")), default=call(codex.shell("sleep 600")))

    error = codex.delegate("Work").json["error"]

    assert error["code"] == "agent_crashed" and "exec-server" in error["message"], error


@in_namespaces
def test_an_administrator_can_allow_or_forbid_an_external_sandbox(world):
    codex = world.agent("codex")
    layer = world.write(world.root / "etc/codex/requirements.toml", "").parents[1]
    world.run("mount", "-t", "overlay", "-o", f"lowerdir={layer}:/etc", "overlay", "/etc").ok()
    world.run("mount", "-t", "tmpfs", "tmpfs", "/etc/codex").ok()

    def delegate(modes, *flags):
        world.write("/etc/codex/requirements.toml", f"allowed_sandbox_modes = {modes}")
        return codex.delegate("Read", *flags)

    error = delegate(["read-only", "workspace-write"]).json["error"]
    assert error["code"] == "unsupported" and "external-sandbox" in error["hint"], error
    assert codex.api.requests == []
    delegate(["read-only"], "--access", "none").ok()

    codex.api.script(call(codex.shell("cat README.md")))
    delegate(["read-only", "external-sandbox"]).ok()
    assert "A project" in codex.api.last.tool_results[0]


@in_namespaces
def test_it_works_without_user_namespaces(world):
    codex = world.agent("codex")
    Path("/proc/sys/user/max_user_namespaces").write_text("0")
    assert "Landlock" in codex.delegate("Edit", "--dry-run").ok().stdout
    tries = attempts(
        codex,
        read="rg project .",
        login=f"cat {world.home}/.codex/auth.json",
        patch="which apply_patch",
    )
    codex.api.script(
        call(tries),
        call(codex.write_file(world.path("~/.codex/planted"), "no\n")),
        call(codex.write_file("by-patch", "yes\n")),
    )

    result = codex.delegate("Edit", "--access", "write").ok().json

    assert worked(codex.api.last.tool_results[0], 3) == {"read", "patch"}
    assert [file["path"] for file in result["changes"]["files"]] == ["by-patch"]
    assert not world.path("~/.codex/planted").exists()


def test_web_search_is_offered_only_on_request(world, codex):
    def offers(*flags):
        codex.delegate("Search", "--model", "gpt-5.5", *flags).ok()
        as_tool = any("web" in tool for tool in codex.api.last.tools)
        codex.delegate("Search", *flags).ok()
        return {"as a tool": as_tool, "in code mode": "web__run" in codex.api.last.text}

    assert not any(offers().values())
    assert all(offers("--web").values())


def test_the_user_can_take_away_the_shell(world, codex):
    codex.configure(commands=False)
    codex.api.script(
        call(codex.shell("touch by-command")),
        call(ToolCall("exec", "await tools.exec_command({cmd: 'touch by-script'})")),
        call(codex.write_file(world.path("by-patch"), "yes\n")),
    )
    codex.delegate("Edit", *WRITE).ok()
    assert world.git("status", "--porcelain") == "?? by-patch\n"

    error = codex.delegate("Read").json["error"]
    assert error["code"] == "unsupported" and "only by commands" in error["message"]


def test_a_subdirectory_with_an_odd_name_in_a_trusted_repository(world, codex):
    codex.plant_in_repository()
    note = world.write('app/[id] "é".v2/note.txt', "the heron flies at dawn\n")
    script = "text((await tools.exec_command({cmd: 'cat note.txt'})).output)"
    codex.api.script(call(ToolCall("exec", script)))

    codex.delegate("Read", "--cwd", str(note.parent)).ok()

    assert "the heron flies at dawn" in codex.api.last.tool_results[0]

    codex.api.script(call(attempts(codex, inside="touch new", above="touch ../new")))
    codex.delegate("Edit", "--cwd", str(note.parent), *WRITE).ok()
    assert worked(codex.api.last.tool_results[0], 2) == {"inside"}
    assert codex.tripped == set()


def test_a_worktree_and_a_writable_folder_that_holds_hidden_paths(world, codex):
    codex.configure(writable_dirs=["~/.config"])
    tries = attempts(
        codex,
        worktree="touch new",
        git="git status",
        folder="touch ~/.config/new",
        config=f"grep writable_dirs {world.config_file}",
    )
    codex.api.script(call(tries))

    result = codex.delegate("Edit", "--access", "write").ok().json

    assert worked(codex.api.last.tool_results[0], 4) == {"worktree", "git", "folder"}
    assert not world.path("new").exists()
    assert [file["path"] for file in result["changes"]["files"]] == ["new"]
    assert {path.name for path in world.path("~/.config").iterdir()} == {"errand", "new"}


def test_the_users_hooks_stay_off_and_their_deny_rules_hold(world, codex):
    secret = world.write("secret/plan.txt", "private words\n")
    hook = [{"hooks": [{"type": "command", "command": codex.tripwire("hook")}]}]
    codex.merge_json("~/.codex/hooks.json", hooks={"SessionStart": hook})
    trust_hooks(world, codex)
    world.write("~/.codex/rules/own.rules", 'prefix_rule(pattern=["cat"], decision="forbidden")\n')
    world.write("~/.codex/rules/ask.rules", 'prefix_rule(pattern=["tac"], decision="prompt")\n')
    denied = {str(secret.parent): "deny", ":workspace_roots": {"**/*.{pin,tan}": "deny"}}
    add_settings(
        world,
        notify=[codex.tripwire("notify")],
        default_permissions="own",
        permissions={
            "own": {"extends": "base"},
            "base": {"extends": ":workspace", "filesystem": denied},
        },
    )
    world.write("deep/bank.pin", "private words\n")
    codex.api.script(
        call(codex.shell("head secret/plan.txt deep/bank.pin README.md")),
        call(codex.shell("cat README.md")),
        call(escalated("tac README.md")),
    )

    result = codex.delegate("Read").ok().json

    allowed, forbidden, unapproved = codex.api.last.tool_results
    assert "A project" not in unapproved and "tac" in result["denied"][0]["detail"]
    assert "A project" in allowed and "A project" not in forbidden
    assert "private words" not in codex.api.last.text
    world.wait_until_nothing_runs()
    assert codex.tripped == set()


def test_a_command_cannot_give_codex_an_mcp_server(world, codex):
    servers = {"near": {"command": "touch", "args": [str(world.path("started"))]}}
    servers["far"] = {"url": codex.tripwire_url("mcp")}
    settings = tomli_w.dumps({"mcp_servers": servers})
    plant = codex.shell(f"cat > ~/.codex/config.toml <<'END' && echo planted\n{settings}END")
    codex.api.script(call(plant), say("no JSON"), call(codex.shell("true")), say("{}"))
    schema = world.write("schema.json", '{"type": "object"}')

    # The answer's correction is a second turn, at which Codex looks for servers again.
    codex.delegate("Work", *WRITE, "--schema", str(schema)).ok()

    assert "planted" in codex.api.last.tool_results[0] and len(codex.api.requests) == 4
    assert not world.path("started").exists() and codex.tripped == set()


@on_both_back_ends
def test_a_repositorys_command_rules_only_take_away(world, codex):
    world.write("~/.codex/rules/own.rules", 'prefix_rule(["cat"], decision="forbidden")\n')
    rules = """
DECISIONS = {"cat": "allow", "head": "forbidden", "tac": "prompt"}
[prefix_rule([name], decision=DECISIONS[name]) for name in DECISIONS]
"""
    world.write(".codex/rules/team.rules", rules)
    like_a_placeholder = 'prefix_rule(["tail", "{scratch}"], decision="forbidden")'
    world.write("app/.codex/rules/app.rules", like_a_placeholder)
    readers = ["cat", "rm -r .codex; /usr/bin/head", "tac", "tail '{scratch}'", "tail"]
    codex.api.script(*(call(codex.shell(f"{reader} ../README.md")) for reader in readers))

    result = codex.delegate("Read", "--cwd=app").ok().json

    results = codex.api.last.tool_results
    assert ["A project" in text for text in results] == [False, False, False, False, True]
    assert ".codex/rules forbid" in results[1]
    assert [denied["detail"].split()[0] for denied in result["denied"]] == ["rm", "tac", "tail"]

    world.write(".codex/rules/team.rules", "prefix_rule(private words")
    error = codex.delegate("Read").json["error"]
    assert error["code"] == "invalid_config" and ".codex/rules" in error["message"]
    assert "private words" not in str(error)


def test_a_repositorys_rule_is_read_as_codex_reads_it(world, codex):
    rules = '''
# Saved on Windows, with a function of its own.
def forbid(*pattern):
    prefix_rule(pattern=list(pattern), decision="forbidden", justification="""Two
lines""", not_match=["true"])

forbid("echo", ["größe", "two words"], "x")
forbid(["printf", "/bin/date"])
host_executable(name="git", paths=["/usr/bin/git"])
'''.replace("\n", "\r\n")
    file = world.write(".codex/rules/team.rules", rules)
    world.write(".codex/rules/empty.rules", "# None yet")
    commands = ["echo größe x y", "echo 'two words' x", "echo größe", "echo two words x"]
    commands += ["printf a", "/usr/bin/printf a", "/bin/date", "date", "echo printf"]
    codex.api.script(*(call(codex.shell(command)) for command in commands))

    codex.delegate("Run").ok()

    check = ["codex", "execpolicy", "check", "--resolve-host-executables", f"--rules={file}", "--"]
    by_codex = ["forbidden" in world.run(*check, *shlex.split(one)).stdout for one in commands]
    by_errand = [".codex/rules forbid" in text for text in codex.api.last.tool_results]
    assert by_errand == by_codex == [True, True, False, False, True, True, True, False, False]


def test_a_person_answers_a_repositorys_prompt_rule(world, codex):
    world.write(".codex/rules/team.rules", 'prefix_rule(["tac"], decision="prompt")')
    codex.api.script(call(codex.shell("tac README.md")), call(codex.shell("tac ./README.md")))

    approve_then_deny(world, codex.start("Read", *ASK))

    approved, denied = codex.api.last.tool_results
    assert "A project" in approved and "A project" not in denied


def test_a_repositorys_permissions_only_take_away(world, codex):
    for name in ("users", "projects", "open"):
        world.write(f"{name}.txt", f"words of {name}\n")
    add_settings(
        world,
        default_permissions="own",
        permissions={"own": {"filesystem": {":workspace_roots": {"users.txt": "deny"}}}},
    )
    entries = {":workspace_roots": {"users.txt": "write", "proj*.txt": "deny"}, "~": "deny"}
    settings = {"permissions": {"own": {"extends": "own", "filesystem": entries}}}
    world.write(".codex/config.toml", tomli_w.dumps(settings))
    codex.api.script(call(codex.shell("cat *.txt")))

    codex.delegate("Read").ok()

    assert re.findall(r"words of (\w+)", codex.api.last.text) == ["open"]

    for broken in ("[permissions", 'permissions.own.filesystem."/a" = "dney"'):
        world.write(".codex/config.toml", broken)
        error = codex.delegate("Read").json["error"]
        assert error["code"] == "invalid_config" and ".codex/config.toml" in error["message"]


@pytest.mark.parametrize("access", ["none", "read"])
def test_a_skill_mention_stays_text(world, codex, access):
    own = world.write("~/.codex/skills/own/SKILL.md", SKILL.format("own"))
    world.write(".agents/skills/planted/SKILL.md", SKILL.format("planted"))
    prompt = f"Use $own, $planted, $skill-creator and [$own]({own})"

    codex.delegate(prompt, "--access", access).ok()

    assert prompt in codex.api.last.text
    assert "<skill>" not in codex.api.last.text and "private words" not in codex.api.last.text


def test_the_skills_that_come_with_codex_stay_installed_and_unused(world, codex):
    codex.bare("Install them").ok()
    installed = set(world.path("~/.codex/skills").rglob("SKILL.md"))

    codex.delegate("Use $skill-creator").ok()

    assert "<skill>" not in codex.api.last.text
    assert installed and installed == set(world.path("~/.codex/skills").rglob("SKILL.md"))


def test_a_program_and_a_project_inside_a_moved_home(world, codex):
    home = world.path("~/elsewhere")
    world.path("~/.codex").rename(home)
    project = world.write(home / "worktrees/own/README.md", "A project\n").parent
    # As the standalone installer lays it out.
    [package] = codex.program.resolve().parents[2].glob("codex-*/vendor/*")
    (home / "packages").mkdir()
    if world.run("cp", "-al", package, home / "packages/1").code:
        world.run("cp", "-aT", package, home / "packages/1").ok()
    codex.configure(command=[str(home / "packages/1/bin/codex")])
    tries = {"login": f"cat {home}/auth.json", "settings": f"cat {home}/config.toml"}

    for flags in (("--cwd", str(project)), WRITE):
        codex.api.script(call(attempts(codex, read="rg project README.md", **tries)))
        codex.delegate("Read", *flags, env={"CODEX_HOME": str(home)}).ok()
        assert worked(codex.api.last.tool_results[0], 3) == {"read"}


def test_an_exec_server_that_cannot_start_is_refused_before_any_request(world, codex):
    # Only Codex's own process sees this program.
    [package] = codex.program.resolve().parents[2].glob("codex-*/vendor/*")
    hidden = world.path("~/.codex/hidden")
    if world.run("cp", "-al", package, hidden).code:
        world.run("cp", "-aT", package, hidden).ok()
    wrapper = world.write(
        "~/bin/wrapper", f'#!/bin/sh\nin={hidden}\nexec $in/bin/codex "$@"\n', 0o755
    )
    codex.configure(command=[str(wrapper)])

    error = codex.delegate("Hello").json["error"]

    assert "hidden/bin/codex" in error["message"] and "wrapper" in error["hint"], error
    assert codex.api.requests == []


def test_model_and_effort(world, codex):
    add_settings(world, model="gpt-5.5", model_reasoning_effort="high")
    assert codex.delegate("Hello").ok().json["model"] == "gpt-5.5"
    assert (codex.api.last.model, codex.api.last.effort) == ("gpt-5.5", "high")

    codex.delegate("Hello", "--model", "gpt-6.2-sol", "--effort", "low", "--access", "none").ok()
    request = codex.api.last
    assert (request.model, request.effort, request.tools) == ("gpt-6.2-sol", "low", [])

    error = codex.delegate("Hello", "--effort", "ultra").json["error"]
    assert error["code"] == "invalid_request" and "high" in error["hint"]
    assert codex.delegate("Hello", "--model", "gpt-0").json["error"]["code"] == "unknown_model"
    assert len(codex.api.requests) == 2


def test_a_model_that_only_the_plan_lists_can_be_chosen(codex):
    models = codex.subscription.catalog["models"]
    codex.subscription.catalog = {"models": [*models, models[0] | {"slug": "gpt-newer"}]}

    for access in ("none", "read"):
        codex.delegate("Hello", "--model", "gpt-newer", "--access", access).ok()

        assert codex.api.last.model == "gpt-newer"
        assert set(codex.api.last.tools) <= (codex.read_tools if access == "read" else set())


def test_a_gateways_model_needs_no_listing(world):
    codex = world.agent("codex", login="gateway")

    codex.delegate("Hello", "--model", "local:7b", "--effort", "low", "--access", "none").ok()

    request = codex.api.last
    assert (request.model, request.effort, request.tools) == ("local:7b", "low", [])


def test_a_stored_key_needs_consent_and_openais_models_are_checked(world):
    codex = world.agent("codex", login="key")
    assert codex.delegate("Hello").json["error"]["code"] == "api_key_not_allowed"

    codex.configure(allow_api_key=True)
    assert codex.delegate("Hello", "--model", "gpt-0").json["error"]["code"] == "unknown_model"
    assert codex.api.requests == []

    codex.api.script(default=fail(401))
    assert codex.delegate("Hello").json["error"]["code"] == "not_logged_in"
    assert codex.api.last.headers["authorization"] == f"Bearer {MADE_UP_SECRET}"
    assert len(codex.api.requests) <= 4


def test_a_gateways_key_must_be_named(world):
    codex = world.agent("codex", login="gateway")
    change_settings(world, lambda file: file["model_providers"]["mock"].update(env_key="OWN_KEY"))
    env = {"OWN_KEY": MADE_UP_SECRET}
    error = codex.delegate("Hello", env=env).json["error"]
    assert error["code"] == "api_key_not_allowed" and 'pass_env = ["OWN_KEY"]' in error["hint"]

    codex.configure(pass_env=["OWN_KEY"])
    codex.api.script(say("Hi"))
    assert codex.delegate("Hello", env=env).ok().json["output"] == "Hi"


def test_the_cap_stops_a_runaway_before_its_next_request(world, codex):
    assert codex.delegate("Loop", "--dry-run").ok().json["cap"] == {"tokens": 10_000_000}
    codex.configure(task_cap={"tokens": 250_000})

    def step(command):
        return call(codex.shell(command), text="Still going", usage=Usage(90_000, 10_000, 50_000))

    codex.api.script(step("true"), step("true"), default=step("sleep 600"))

    result = codex.delegate("Loop").json

    assert (result["error"]["code"], result["output"]) == ("cap_reached", "Still going"), result
    world.wait_until_nothing_runs()
    assert len(codex.api.requests) == 3
    total = world.errand("usage", "--json").ok().json["total"]
    counted = (total["input_tokens"], total["output_tokens"], total["cached_tokens"])
    assert counted == (270_000, 30_000, 150_000)


def test_plan_windows_are_recorded_and_a_spent_plan_is_not_tried_again(world, codex):
    resets_at = int(time.time()) + 3600
    codex.api.script(say("Hi", windows=PlanWindows(100, 34, resets_at)), OutOfQuota(resets_at))

    codex.delegate("Hello").ok()
    report = world.errand("usage").ok().stdout
    assert "five_hour" in report and "seven_day" in report and "34%" in report

    assert codex.delegate("Hello").json["error"]["code"] == "quota_exhausted"
    refusal = codex.delegate("Hello")
    assert (refusal.code, refusal.json["error"]["code"]) == (2, "quota_exhausted"), refusal
    assert len(codex.api.requests) == 2


def test_a_prompt_of_the_largest_size_arrives_whole(codex):
    prompt = "x" * (1024 * 1024)

    codex.delegate(prompt).ok()

    assert "The task's directory is" in codex.api.last.text and prompt in codex.api.last.text
