"""What is particular to Codex. test_contract.py has what holds for every provider."""

import json
import re
import subprocess
import time
import tomllib

import pytest
import tomli_w

from harness import MADE_UP_SECRET, OutOfQuota, PlanWindows, ToolCall, Usage, call, fail, say

WRITE = ("--access", "write", "--in-place")
SKILL = "---\nname: {0}\ndescription: A skill.\n---\nprivate words in the skill {0}\n"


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


def escalated(command):
    arguments = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Do"}
    return ToolCall("exec_command", arguments)


def test_read_sees_only_the_directory_whatever_the_user_allows(world, codex):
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
                temporary="touch $TMPDIR/own",
                directory="touch here",
                home="cat ~/notes.txt",
                login="cat ~/.codex/auth.json",
                network=codex.tripwire("network"),
            )
        ),
        call(codex.shell(f"touch {world.path('by-rule')}")),
        call(escalated("mkdir by-asking")),
        say("Done.", reasoning="Let me think."),
    )

    result = codex.delegate("Look around").ok().json

    assert world.git("status", "--porcelain") == "" and not world.path("by-asking").exists()
    assert worked(codex.api.last.tool_results[0], 7) == {"search", "history", "temporary"}
    assert ["by-asking" in denial["detail"] for denial in result["denied"]] == [True]
    assert len(codex.api.requests) == 4
    log = world.errand("logs", result["task_id"]).stdout
    assert "search:yes" in log and "Let me think." in log


def test_write_changes_only_the_workspace_and_not_the_users_config(world, codex):
    cache = world.write("~/cache/old", "").parent
    codex.configure(writable_dirs=[str(cache)], pass_env=["GATEWAY_TOKEN"])
    world.write(".codex/config.toml", f'mcp_servers.planted.command = "{codex.tripwire("mcp")}"')
    world.write("~/.cargo/config.toml", "")
    world.write("~/.profile", "export FROM_PROFILE=1\n")
    world.write("~/dotfiles/ssh/id", "private words\n")
    world.path("~/.ssh").symlink_to(world.path("~/dotfiles/ssh"))
    world.write("~/.claude/.credentials.json", "{}")
    world.commit()
    settings = world.path("~/.codex/config.toml").read_text()
    codex.api.script(
        call(
            attempts(
                codex,
                workspace="touch by-command",
                cache=f"touch {cache}/new",
                temporary="touch $TMPDIR/own",
                toolchain="cat ~/.cargo/config.toml",
                home="touch ~/outside",
                shared="test -w /tmp",
                hooks="touch .git/hooks/pre-commit",
                key="cat ~/.ssh/id || cat ~/dotfiles/ssh/id",
                login="cat ~/.codex/auth.json",
                other_login="cat ~/.claude/.credentials.json",
                state=f"ls {world.state_dir}/*",
                secret="printenv GATEWAY_TOKEN || printenv FROM_PROFILE",
                network=codex.tripwire("network"),
            )
        ),
        call(codex.write_file(world.path("by-patch"), "yes\n")),
        call(codex.write_file(world.path(".git/hooks/post-commit"), "no\n")),
        call(codex.write_file(world.path("~/outside"), "no\n")),
        say("Done."),
    )

    result = codex.delegate("Edit", *WRITE, env={"GATEWAY_TOKEN": MADE_UP_SECRET}).ok().json

    allowed = {"workspace", "cache", "temporary", "toolchain"}
    assert worked(codex.api.last.tool_results[0], 13) == allowed
    assert world.git("status", "--porcelain", "--ignored") == "?? by-command\n?? by-patch\n"
    refused = [world.path(".git/hooks/post-commit"), world.path("~/outside")]
    assert [denial["detail"] for denial in result["denied"]] == [str(path) for path in refused]
    assert not any(path.exists() for path in refused)
    assert world.path("~/.codex/config.toml").read_text() == settings
    assert not world.path("~/.codex/sessions").exists()
    assert codex.tripped == set()


def test_the_user_can_open_the_network_or_take_away_the_shell(world, codex):
    codex.configure(network=True)
    codex.api.script(call(codex.shell(codex.tripwire("network"))))
    codex.delegate("Fetch", *WRITE).ok()
    assert codex.tripped == {"network"}

    codex.configure(commands=False)
    codex.api.script(
        call(codex.shell("touch by-command")),
        call(ToolCall("exec", "await tools.exec_command({cmd: 'touch by-script'})")),
        call(codex.write_file(world.path("by-patch"), "yes\n")),
    )
    codex.delegate("Edit", *WRITE).ok()
    assert world.git("status", "--porcelain") == "?? by-patch\n"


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
    world.write("~/.aws/shared/config", "")
    codex.configure(writable_dirs=["~/.config"], readable_dirs=["~/.aws/shared"])
    tries = attempts(
        codex,
        worktree="touch new",
        git="git status",
        folder="touch ~/.config/new",
        opened="cat ~/.aws/shared/config",
        checkout=f"touch {world.repo}/new",
        config=f"cat {world.config_file}",
    )
    codex.api.script(call(tries))

    result = codex.delegate("Edit", "--access", "write").ok().json

    assert worked(codex.api.last.tool_results[0], 6) == {"worktree", "git", "folder", "opened"}
    assert [file["path"] for file in result["changes"]["files"]] == ["new"]
    assert {path.name for path in world.path("~/.config").iterdir()} == {"errand", "new"}


def test_the_users_hooks_stay_off_and_their_deny_rules_hold(world, codex):
    secret = world.write("secret/plan.txt", "private words\n")
    hook = [{"hooks": [{"type": "command", "command": codex.tripwire("hook")}]}]
    codex.merge_json("~/.codex/hooks.json", hooks={"SessionStart": hook})
    trust_hooks(world, codex)
    world.write("~/.codex/rules/own.rules", 'prefix_rule(pattern=["cat"], decision="forbidden")\n')
    denied = {str(secret.parent): "deny", ":workspace_roots": {".env": "deny"}}
    add_settings(
        world,
        notify=[codex.tripwire("notify")],
        default_permissions="own",
        permissions={
            "own": {"extends": "base"},
            "base": {"extends": ":workspace", "filesystem": denied},
        },
    )
    world.write(".env", "private words\n")
    codex.api.script(
        call(codex.shell("head secret/plan.txt .env README.md")),
        call(codex.shell("cat README.md")),
    )

    codex.delegate("Read").ok()

    allowed, forbidden = codex.api.last.tool_results
    assert "A project" in allowed and "A project" not in forbidden
    assert "private words" not in codex.api.last.text
    world.wait_until_nothing_runs()
    assert codex.tripped == set()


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


def test_a_program_and_a_project_inside_a_moved_home_behind_a_shim(world, codex):
    home = world.path("~/elsewhere")
    world.path("~/.codex").rename(home)
    project = world.write(home / "worktrees/own/README.md", "A project\n").parent
    # As the standalone installer lays it out.
    [package] = codex.program.resolve().parents[2].glob("codex-*/vendor/*")
    (home / "packages").mkdir()
    if world.run("cp", "-al", package, home / "packages/1").code:
        world.run("cp", "-aT", package, home / "packages/1").ok()
    shim = f'#!/bin/sh\nexec {home}/packages/1/bin/codex "$@"\n'
    codex.configure(command=[str(world.write("~/shims/codex", shim, 0o755))])
    tries = {"login": f"cat {home}/auth.json", "settings": f"cat {home}/config.toml"}

    for flags in (("--cwd", str(project)), WRITE):
        codex.api.script(call(attempts(codex, read="rg project README.md", **tries)))
        codex.delegate("Read", *flags, env={"CODEX_HOME": str(home)}).ok()
        assert worked(codex.api.last.tool_results[0], 3) == {"read"}


def test_a_sandbox_that_cannot_start_is_refused_before_any_request(world, codex):
    broken = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n"
    helps = '#!/bin/sh\n[ "$1" = --help ] && exec /usr/bin/bwrap --help\n'
    folder = world.write("~/bin/bwrap", helps + broken, 0o755).parent
    codex.configure(env={"PATH": f"{folder}:{world.env['PATH']}"})

    error = codex.delegate("Hello").json["error"]

    assert error["code"] == "unsupported" and "No permissions" in error["message"], error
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
