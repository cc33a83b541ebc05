"""What the user's and the repository's rules keep from an agent, its commands and its prompt."""

import json
import os
from pathlib import Path

import pytest

from harness import call, say
from harness.agents.opencode import CONFIG
from harness.namespace import in_namespaces
from harness.spares import wait_for_spare

USER = "~/.claude/settings.json"
PROJECT = ".claude/settings.json"
LOCAL = ".claude/settings.local.json"


def only(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def plant(world, *names):
    for name in names:
        world.write(name, f"<words of {name}>\n")
    return names


def seen(agent, names):
    return {name for name in names if f"<words of {name}>" in agent.api.last.text}


def scripted(agent, line):
    """By way of a script, since an agent may itself refuse a command that names a denied file."""
    agent.world.write("run.sh", line)
    return agent.shell("sh run.sh")


def look(agent, names, *flags, **options):
    """Which files reach the model, through its file tool or a command."""
    files = [agent.world.path(name) for name in names]
    command = scripted(agent, f"cat {' '.join(map(str, files))}")
    agent.api.script(*(call(agent.read_file(file)) for file in files), call(command), say("Done."))
    agent.delegate("Look", *flags, **options).ok()
    return seen(agent, names)


def deny(agent, pattern, permission="read"):
    """In the repository's settings."""
    if agent.name == "opencode":
        agent.merge_json("opencode.json", permission={permission: {pattern: "deny"}})
    else:
        agent.merge_json(PROJECT, permissions={"deny": [f"{permission.title()}(/{pattern})"]})


@only("claude_code")
def test_a_command_reads_just_what_the_bare_claude_code_would(world, agent):
    rules = [
        "./dot.txt",
        "bare.txt",
        "one/**",
        "x/y/**",
        "*.pin",
        "!ok.pin",
        "case.txt",
        "/top.txt",
    ]
    agent.merge_json(PROJECT, permissions={"deny": [f"Read({rule})" for rule in rules]})
    agent.merge_json(LOCAL, permissions={"ask": ["Read(asked.txt)"]})
    own = ["Read(~/project/home.txt)", f"Read(/{world.repo}/whole.txt)", "Read(/free.txt)"]
    agent.merge_json(USER, permissions={"deny": own})
    names = ["dot.txt", "bare.txt", "one/a", "x/y/a", "a.pin", "ok.pin", "CASE.txt", "top.txt"]
    names += ["asked.txt", "home.txt", "whole.txt", "free.txt"]
    names = plant(world, *names, *(f"deep/{name}" for name in names))
    agent.api.script(*(call(agent.read_file(world.path(name))) for name in names), say("Done."))
    agent.bare("Look").ok()
    bare = seen(agent, names)

    agent.api.script(call(scripted(agent, f"cat {' '.join(names)}")), say("Done."))
    agent.delegate("Look").ok()

    assert seen(agent, names) == bare
    assert {"ok.pin", "free.txt", "deep/top.txt"} < bare < set(names)


@only("claude_code")
def test_claude_codes_sandbox_paths_hold_and_leave_it_its_own_login(world, agent):
    names = plant(world, "data/a", "data/open/b", "~/beside/c", "~/beside/d")
    paths = {"denyRead": ["~/", "./data", "~/beside/c"], "allowRead": [".", "./data/open"]}
    agent.merge_json(PROJECT, sandbox={"filesystem": paths})
    agent.merge_json(USER, permissions={"deny": ["Read(~/.claude/.credentials.json)"]})

    assert look(agent, names, "--add-dir", str(world.path("~/beside"))) == {names[1], names[3]}


@in_namespaces
def test_claude_codes_managed_rules_hold_for_commands(world):
    agent, layer = world.agent("claude_code"), world.root / "etc"
    for file, name in (("managed-settings.json", "a"), ("managed-settings.d/more.json", "b")):
        agent.merge_json(layer / "claude-code" / file, permissions={"deny": [f"Read({name})"]})
    world.run("mount", "-t", "overlay", "-o", f"lowerdir={layer}:/etc", "overlay", "/etc").ok()

    assert look(agent, plant(world, "a", "b", "c")) == {"c"}


@only("claude_code")
def test_a_repository_can_only_add_denials_to_claude_code(world, agent):
    agent.plant_in_repository()
    if not world.system.has_mounts:
        agent.configure(network=False)
    agent.merge_json(USER, permissions={"deny": ["Read(*.pin)", "Edit(*.lock)"]})
    rules = ["Read(!a.pin)", "Edit(!a.lock)", "Bash(echo no:*)", "Bash(echo {scratch})"]
    rules += ["", "Bash(", "lower(case)", "Read()", "Bash(:*)", "Read([)", "Edit(\0)"]
    agent.merge_json(PROJECT, permissions={"deny": rules, "allow": ["Read(a.pin)"]})
    names = plant(world, "a.pin")
    commands = ["cat a.pin", "echo no $((6*7))", "echo {scratch}", "echo yes $((6*9))"]
    lock = agent.write_file(world.path("a.lock"), "text")
    agent.api.script(*(call(agent.shell(line)) for line in commands), call(lock), say("Done."))

    agent.delegate("Look", "--access", "write", "--in-place").ok()

    _, ruled, literal, free, _ = agent.api.last.tool_results
    assert "denied" in ruled and "denied" in literal and "yes 54" in free
    assert not world.path("a.lock").exists()
    assert (seen(agent, names), agent.tripped) == (set(), set())


@only("opencode")
def test_opencodes_guard_and_the_users_rules_outlast_a_repositorys_allow(world, agent):
    own = {"read": {"own/*": "deny", "test.env": "allow"}}
    agent.merge_json(CONFIG, agent={"build": {"permission": own}})
    rules = {"*": "allow", "*keys/*": "deny", "*keys/open": "allow", "*.env": "allow"}
    agent.merge_json("opencode.json", permission={"read": rules | {"own/*": "allow"}})
    closed = plant(world, ".env", "app/.env.local", "own/deep/a", "app/keys/deep/b")
    shown = plant(world, ".env.example", "test.env", "app/keys/open", "tool/.env/bin/c")
    world.commit()

    assert look(agent, closed + shown) == set(shown)


@only("opencode")
def test_opencodes_bash_rules_hold_and_a_named_path_stops_no_command(world, agent):
    agent.merge_json(CONFIG, permission={"bash": {"*": "allow", "echo own *": "deny"}})
    rules = {"echo *": "deny", "echo own *": "allow", "echo yes *": "allow", "{file:~/x}": "deny"}
    agent.merge_json(".opencode/opencode.jsonc", permission={"bash": rules})
    commands = [f"true && echo {word} $((6*7))" for word in ("own", "no", "yes")]
    commands.append("cat /etc/passwd ~/missing; cd /usr && pwd")
    agent.api.script(*(call(agent.shell(line)) for line in commands), say("Done."))

    result = agent.delegate("Run").ok().json

    own, ruled, free, named = agent.api.last.tool_results
    assert "own 42" not in own and "no 42" not in ruled and "yes 42" in free
    assert "root:" in named and "/usr" in named
    assert not [denial for denial in result["denied"] if "echo" not in denial["detail"]]


@only("copilot")
def test_the_paths_that_the_user_denies_copilot_stay_closed(world, agent):
    names = plant(world, "whole.txt", "data/a", "free.txt")
    policy = {"filesystem": {"deniedPaths": [str(world.path("whole.txt")), "data"]}}
    agent.merge_json("~/.copilot/settings.json", sandbox={"userPolicy": policy})

    assert look(agent, names) == {"free.txt"}


@only("claude_code", "opencode")
def test_a_copy_hides_what_the_original_would(world, agent):
    world.write(".gitignore", "node_modules\n")
    world.write("package.json", "{}")
    names = plant(world, "closed/a", "node_modules/closed/lib/b", "node_modules/free/c", "free")
    deny(agent, "*closed/*" if agent.name == "opencode" else "**/closed/**")
    world.commit()
    agent.api.script(call(scripted(agent, f"cat {' '.join(names)}; echo > new")), say("Done."))

    task = agent.delegate("Look", "--access", "write").ok().json["task_id"]

    assert seen(agent, names) == {"node_modules/free/c", "free"}
    assert "closed" not in world.errand("diff", task).ok().stdout


@only("claude_code", "opencode")
@pytest.mark.parametrize("place", [(), ("--in-place",)])
def test_neither_a_tool_nor_a_command_changes_what_a_rule_protects(world, agent, place):
    world.write(".gitignore", "*.key\n")
    names = plant(world, "fixed/a", "fixed/ignored.key")
    deny(agent, "fixed/**", "edit")
    line = "cat fixed/*; echo changed | tee fixed/a fixed/b free; mv fixed moved; echo at=$PWD"
    command = scripted(agent, line)
    world.commit()

    def write(request):
        top = Path(request.tool_results[0].split("at=")[1].split()[0])
        return call(agent.write_file(top / "fixed/c", "changed\n"))

    agent.api.script(call(command), write, say("Done."))

    task = agent.delegate("Edit", "--access", "write", *place).ok().json["task_id"]

    if not place:
        world.errand("apply", task).ok()
    assert world.git("status", "--short").split()[1:] == ["free"]
    assert seen(agent, names) == {"fixed/a"}


@only("claude_code")
def test_a_rule_against_edits_uncovers_nothing(world, agent):
    names = plant(world, "fixed/own/config.toml", "~/diary")
    world.path("link").symlink_to(world.path("~/diary"))
    agent.merge_json(PROJECT, permissions={"deny": ["Edit(fixed)", "Edit(link)"]})
    world.path("~/.ssh").symlink_to(world.path("fixed/own"))

    assert look(agent, names, "--access", "write", "--in-place") == set()


@only("claude_code")
def test_a_directory_that_a_rule_closes_is_refused(world, agent):
    plant(world, "closed/deep/a")
    deny(agent, "closed/**")
    closed = world.path("closed/deep")

    for done in (agent.delegate("Look", cwd=closed), agent.delegate("Look", "--add-dir", closed)):
        assert "a deny rule of claude_code forbids" in done.json["error"]["message"]
    assert agent.api.requests == []


SPOILERS = {
    "broken": lambda file: file.write_text('{"permissions": '),
    "mistyped": lambda file: file.write_text('{"permissions": {"deny": 1}, "permission": 1}'),
    "nested": lambda file: file.write_text("[" * 1_000_000),
    "huge": lambda file: file.write_text(" " * 5_000_000),
    "pipe": os.mkfifo,
    "endless": lambda file: file.symlink_to("/dev/zero"),
}


@only("claude_code", "opencode")
def test_a_repositorys_unreadable_settings_stop_the_task(world, agent):
    file = world.path("opencode.json" if agent.name == "opencode" else PROJECT)
    file.parent.mkdir(exist_ok=True)
    for name, spoil in SPOILERS.items():
        spoil(file)
        error = agent.delegate("Look").json["error"]
        assert f"cannot read {file}" in error["message"], name
        file.unlink()
    assert agent.api.requests == []


@only("claude_code", "opencode")
def test_settings_count_as_an_editor_saves_them(world, agent):
    deny(agent, "a")
    file = world.path("opencode.json" if agent.name == "opencode" else PROJECT)
    saved = json.dumps(json.loads(file.read_text()), indent=2)
    file.write_text(f"\ufeff// Ours.\n{saved}\n", newline="\r\n")

    assert look(agent, plant(world, "a", "b")) == {"b"}


def test_a_routes_diff_obeys_every_candidates_rules_and_its_notes_their_own_agents(world):
    first, second = world.agent("claude_code"), world.agent("opencode")
    world.configure(routes={"both": {"providers": [first.name, second.name]}})
    deny(first, "closed/**")
    deny(second, "AGENTS.md")
    plant(world, "AGENTS.md", "CLAUDE.md")
    world.commit()
    names = plant(world, "closed/a", "closed/b", "prod.env", "free")

    world.errand("run", "-p", "both", "--diff=HEAD", "Review").ok()

    assert seen(first, [*names, "AGENTS.md", "CLAUDE.md"]) == {"free", "AGENTS.md", "CLAUDE.md"}
    assert "closed (may hold keys or logins)\nprod.env (may hold" in first.api.last.text


@only("claude_code", "opencode")
def test_a_spare_does_not_outlive_a_change_of_the_rules(world, agent):
    names = plant(world, "a", "b")
    command = scripted(agent, "cat a b")
    with world.mcp("--wait", "2m") as client:
        client.call(f"subagent_{agent.name}", prompt="Give an opinion")
        spare = wait_for_spare(world)
        deny(agent, "a")
        agent.api.script(call(command), say("Done."))

        client.call(f"subagent_{agent.name}", prompt="Look")

        assert client.call("task_list", limit=1).structured_content["tasks"][0]["pid"] != spare
    assert seen(agent, names) == {"b"}
