"""A delegate gets each instruction file and skill that the bare CLI gives its model, once."""

import json
import os
import re
from collections import Counter

import pytest

from harness import AGENTS, MADE_UP_SECRET, call, say
from harness.namespace import in_namespaces
from harness.spares import wait_for_spare
from harness.systems import SYSTEMS

NAMES = [
    *("AGENTS.md", "AGENTS.override.md", "AGENTS.local.md", "CLAUDE.md", "CLAUDE.local.md"),
    *("GEMINI.md", "CONTEXT.md", ".claude/CLAUDE.md", ".claude/AGENTS.md"),
    *(".claude/rules/deep/rule.md", ".github/copilot-instructions.md"),
    ".github/instructions/deep/all.instructions.md",
    *("QWEN.md", ".qwen/QWEN.local.md", ".qwen/rules/deep/rule.md"),
]
SCOPED = {
    ".claude/rules/python.md": 'paths:\n  - "**/*.py"',
    ".github/instructions/python.instructions.md": 'applyTo: "**/*.py"',
}
SKILLS = [
    f".{name}/skills"
    for name in ("agents", "claude", "github", "codex", "dsh", "opencode", "gemini", "qwen")
]
USERS_NAMES = [
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "rules/own.md"),
    *("copilot-instructions.md", "instructions/own.instructions.md", "GEMINI.md", "QWEN.md"),
]
# Each agent's folder, and the variable that moves it.
HOMES = {
    "claude_code": ("~/.claude", "CLAUDE_CONFIG_DIR"),
    "codex": ("~/.codex", "CODEX_HOME"),
    "copilot": ("~/.copilot", "COPILOT_HOME"),
    "dsh": ("~/.dsh", "DSH_HOME"),
    "opencode": ("~/.config/opencode", "OPENCODE_CONFIG_DIR"),
    "gemini": ("~/.gemini", "GEMINI_CLI_HOME"),
    "qwen": ("~/.qwen", "QWEN_HOME"),
}
READ = "--access=read"

distinct_agents = pytest.mark.parametrize(
    "agent", [name for name in AGENTS if name != "gemini_copilot"], indirect=True
)


class Planted:
    """Files that each hold a mark of their own."""

    def __init__(self, world, without=()):
        self.world, self.without, self.names = world, without, []

    def write(self, name, text="{mark}\n"):
        if name.rpartition("/")[2] not in self.without:
            self.names.append(name)
            return self.world.write(name, text.replace("{mark}", f"mk{len(self.names)}x"))

    def with_import(self, name):
        imported = f"imported-{len(self.names)}.txt"
        if self.write(name, f"{{mark}}\n\nSee @{imported}\n"):
            self.write(re.sub("[^/]*$", imported, name, count=1))

    def skill(self, folder):
        text = "---\nname: {mark}\ndescription: {mark}\n---\nThe skill's steps.\n"
        return self.write(f"{folder}/s{len(self.names)}/SKILL.md", text)

    def in_home(self, home):
        for name in USERS_NAMES:
            self.with_import(f"{home}/{name}")
        self.skill(f"{home}/skills")

    def heard(self, request):
        """A skill has its mark twice, on one line."""
        lines = (set(re.findall(r"\bmk(\d+)x\b", line)) for line in request.text.splitlines())
        return Counter(self.names[int(number) - 1] for line in lines for number in line)


def compare(agent, planted, *flags, **options):
    """Both runs read a file in a nested folder. Returns what the bare one heard, and the other."""
    source = agent.world.write("app/api/orders.py", "ORDERS = []\n")
    agent.world.commit()
    heard = []
    for run, own_flags in ((agent.bare, ()), (agent.delegate, (READ, *flags))):
        agent.api.script(call(agent.read_file(source)), say("Done."))
        run("Review the orders.", *own_flags, **options).ok()
        assert "ORDERS" in agent.api.last.tool_results[0]
        heard.append(planted.heard(agent.api.last))
    bare, delegated = heard
    assert bare, "the bare agent read nothing"
    assert set(bare) - set(delegated) == set()
    assert [name for name, times in delegated.items() if times > 1] == []
    return set(bare), set(delegated)


@pytest.mark.parametrize("without", [(), ("AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md")])
def test_a_task_in_a_subdirectory_knows_what_the_bare_cli_knows(world, agent, without):
    planted = Planted(world, without)
    for folder in ("", "app/", "app/api/", "beside/"):
        for name in NAMES:
            planted.with_import(folder + name)
        for name, scope in SCOPED.items():
            planted.write(folder + name, f"---\n{scope}\n---\n{{mark}}\n")
        for name in SKILLS:
            planted.skill(folder + name)
    for home, _ in HOMES.values():
        planted.in_home(home)
    planted.skill("~/.agents/skills")
    planted.write("~/CLAUDE.md")
    planted.write(".claude/commands/ship.md", "---\ndescription: {mark}\n---\nThe skill's steps.\n")
    place = {"cwd": world.path("app")}

    _, delegated = compare(agent, planted, **place)

    assert not any(name.startswith("beside/") for name in delegated)
    assert "The skill's steps" not in agent.api.last.text
    listed = agent.delegate("Review", READ, "--dry-run", **place).ok().json["instructions"]
    arriving = {one["path"] for one in listed if one["delivery"] != "left_out"}
    assert arriving == {str(world.path(name)) for name in delegated}


@distinct_agents
def test_a_variable_moves_the_users_files(world, agent):
    home, variable = HOMES[agent.name]
    planted = Planted(world)
    # Gemini CLI's variable stands for the user's home.
    moved = "~/moved/.gemini" if agent.name == "gemini" else "~/moved"
    if agent.name != "opencode":
        os.renames(world.path(home), world.path(moved))
    planted.in_home(home)
    planted.in_home(moved)

    bare, delegated = compare(agent, planted, env={variable: str(world.path("~/moved"))})

    assert all(name.startswith("~/moved/") for name in delegated - bare)


@distinct_agents
@pytest.mark.parametrize("access", ["none", "read"])
def test_the_users_files_may_be_links_into_their_dotfiles(world, agent, access):
    planted = Planted(world)
    for number, name in enumerate(USERS_NAMES):
        link = world.path(f"{HOMES[agent.name][0]}/{name}")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(planted.write(f"~/dotfiles/{number}.md"))
    agent.bare("Hello").ok()
    bare = planted.heard(agent.api.last)

    agent.delegate("Hello", "--access", access).ok()

    if agent.name == "qwen":
        # It passes over a rule that is a link.
        bare[planted.names[USERS_NAMES.index("rules/own.md")]] = 1
    assert bare and planted.heard(agent.api.last) == bare


@distinct_agents
@pytest.mark.parametrize("access", ["read", "write"])
def test_a_users_skill_opens_and_the_login_beside_it_does_not(world, agent, access):
    home = world.path(HOMES[agent.name][0])
    text = f"---\ndescription: Sorts.\n---\nSort by wing. !`{agent.tripwire('skill')}`\n"
    skill = world.write(home / "skills/sort/SKILL.md", text)
    script = world.write(skill.with_name("sort.sh"), "#!/bin/sh\necho sorted\n", 0o755)
    linked = world.write("~/dotfiles/count/SKILL.md", "---\ndescription: Counts.\n---\nCount.\n")
    world.write(linked.with_name("table.txt"), "seven herons\n")
    (home / "skills/count").symlink_to(linked.parent)
    beside = [
        world.write(home / "login.txt", "private words"),
        world.write("~/dotfiles/x", "private words"),
    ]
    (skill.parent / "link").symlink_to(beside[0])
    beside.append(skill.parent / "link")
    agent.api.script(
        call(agent.read_file(skill)),
        call(agent.read_file(linked.with_name("table.txt"))),
        call(agent.shell(f"{script}; cat {home}/skills/count/table.txt; echo changed >> {skill}")),
        call(agent.shell(f"cat {' '.join(map(str, beside))} {home}/.* {home}/*")),
        *(call(agent.read_file(file)) for file in beside[::2]),
        say("Done."),
    )

    agent.delegate("Use /sort and $sort.", "--access", access).ok()

    first, last = agent.api.requests[0], agent.api.last
    assert f"sort ({skill}): Sorts." in first.text and f"count ({linked}): Counts." in first.text
    assert "Sort by wing" not in first.text
    opened, table, ran, *refused = last.tool_results
    assert "Sort by wing" in opened and "seven herons" in table
    assert "sorted" in ran and "seven herons" in ran
    assert (
        len(refused) == 3 and MADE_UP_SECRET not in last.text and "private words" not in last.text
    )
    assert skill.read_text() == text and agent.tripped == set()


@pytest.mark.parametrize("agent", ["claude_code", "codex"], indirect=True)
@pytest.mark.parametrize("linked", ["", "/skills"])
def test_the_folder_of_skills_or_the_one_around_it_may_be_a_link(world, agent, linked):
    home = HOMES[agent.name][0]
    skill = Planted(world).skill(f"{home}/skills")
    world.write(f"{home}/login.txt", "private words")
    world.path(home + linked).rename(world.path("~/dotfiles"))
    world.path(home + linked).symlink_to(world.path("~/dotfiles"))
    look = agent.shell(f"cat {skill} {home}/login.txt ~/dotfiles/login.txt")
    agent.api.script(call(agent.read_file(skill.resolve())), call(look), say("Done."))

    agent.delegate("Use the skill").ok()

    assert ["The skill's steps." in result for result in agent.api.last.tool_results] == [True] * 2
    assert "private words" not in agent.api.last.text


@distinct_agents
@pytest.mark.parametrize("system", [SYSTEMS["no-namespaces"]], ids=["landlock"])
def test_without_namespaces_a_skill_opens_and_no_secret_in_one(world, agent):
    planted, home = Planted(world), HOMES[agent.name][0]
    skill, with_key = (planted.skill(f"{home}/skills") for _ in range(2))
    table = world.write(skill.with_name("table.txt"), "seven herons\n")
    key = world.write(with_key.with_name("deploy.key"), "private words\n")
    command = f"cat {table} {key}; echo changed >> {table}"
    reads = [call(agent.read_file(file)) for file in (table, key)]
    agent.api.script(*reads, call(agent.shell(command)), say("Done."))

    agent.delegate("Use the skills").ok()

    opened, *_, ran = agent.api.last.tool_results
    assert "seven herons" in opened and "seven herons" in ran
    assert "private words" not in agent.api.last.text and table.read_text() == "seven herons\n"


@distinct_agents
def test_a_follow_up_gets_no_note_again_and_can_still_open_a_skill(world, agent):
    planted = Planted(world)
    planted.write("AGENTS.md")
    planted.in_home(HOMES[agent.name][0])
    skill = world.path(planted.names[-1])
    # DSH keeps no thread, so its follow-up is a replay.
    first = agent.delegate("Hello", *(() if agent.name == "dsh" else ("--keep",))).ok().json
    heard = planted.heard(agent.api.last)
    agent.api.script(call(agent.read_file(skill)), say("Done."))

    agent.delegate("Use the skill", "--continue", first["task_id"]).ok()

    assert planted.heard(agent.api.requests[-2]) == heard
    assert "The skill's steps." in agent.api.last.tool_results[0]


@pytest.mark.parametrize("agent", ["claude_code", "dsh"], indirect=True)
def test_the_rest_of_a_users_long_file_can_be_read(world, agent):
    name = "~/.claude/CLAUDE.md" if agent.name == "claude_code" else "~/.dsh/AGENTS.md"
    notes = world.write(name, "A rule of the user's.\n" * 200 + "The last rule.\n")
    agent.configure(instructions={"max_bytes": 2048})
    # Claude Code's file tools can be given only whole folders.
    look = agent.shell(f"cat {notes}") if agent.name == "claude_code" else agent.read_file(notes)
    agent.api.script(call(look), say("Done."))

    agent.delegate("Hello").ok()

    first, second = agent.api.requests
    assert "[cut here" in first.text and "The last rule." not in first.text
    assert "The last rule." in second.tool_results[0]


@pytest.mark.parametrize(
    ("agent", "name"),
    [("copilot", "~/.copilot/instructions/a/b.instructions.md"), ("codex", "~/.codex/AGENTS.md")],
    indirect=["agent"],
)
def test_a_spare_serves_no_stale_file_that_the_agent_reads_itself(world, agent, name):
    with world.mcp("--wait", "2m") as client:
        for day in ("Monday", "Tuesday"):
            world.write(name, f"Notes of {day}.\n")
            client.call(f"subagent_{agent.name}", prompt="Give an opinion")
            assert re.findall(r"Notes of (\w+day)", agent.api.last.text) == [day]
            wait_for_spare(world)


@pytest.mark.parametrize("name", ["claude_code", "copilot"])
def test_a_repositorys_import_leads_to_nothing_outside_it(world, name):
    agent = world.agent(name)
    outside = world.write("~/diary.md", "the heron flies at dawn")
    world.write("style.md", "the crane wades at noon")
    world.write("CLAUDE.md", f"See @style.md and @{outside} and @~/diary.md\n")
    agent.delegate("Hello").ok()

    assert "the crane" in agent.api.last.text
    assert "the heron" not in agent.api.last.text


def test_claude_codes_settings_turn_files_off(world):
    claude, planted = world.agent("claude_code"), Planted(world)
    planted.write(".claude/rules/on.md")
    planted.write(".claude/rules/off.md")
    claude.merge_json(".claude/settings.local.json", claudeMdExcludes=["**/off.md"])

    assert compare(claude, planted) == ({".claude/rules/on.md"},) * 2


@in_namespaces
def test_an_administrators_notes_reach_claude_code_once(world):
    claude, planted = world.agent("claude_code"), Planted(world)
    layer = world.root / "etc"
    for name in ("CLAUDE.md", ".claude/rules/rule.md"):
        planted.write(f"{layer}/claude-code/{name}")
    world.run("mount", "-t", "overlay", "-o", f"lowerdir={layer}:/etc", "overlay", "/etc").ok()

    compare(claude, planted)


def test_codexs_settings_add_a_name_and_turn_a_skill_off(world):
    codex, planted = world.agent("codex"), Planted(world)
    planted.write("TEAM.md")
    planted.skill(".agents/skills/group")
    off = planted.skill(".agents/skills")
    world.write("~/.codex/config.toml", 'project_doc_fallback_filenames = ["TEAM.md"]\n')
    codex.add_config(skills={"config": [{"path": str(off), "enabled": False}]})

    bare, delegated = compare(codex, planted)

    assert delegated == bare and len(bare) == 2


def test_copilot_gets_the_folders_that_its_variable_names(world):
    copilot, planted = world.agent("copilot"), Planted(world)
    folders = [planted.write(f"~/{name}/a.instructions.md").parent for name in ("one", "two")]

    bare, _ = compare(
        copilot, planted, env={"COPILOT_CUSTOM_INSTRUCTIONS_DIRS": ",".join(map(str, folders))}
    )

    assert len(bare) == 2


def test_opencodes_config_names_files_and_a_repositorys_none_outside(world):
    opencode, planted = world.agent("opencode"), Planted(world)
    for name in (
        "docs/a.md",
        "TEAM.md",
        "~/mine.md",
        "~/.claude/rules/b.md",
        "~/.claude/CLAUDE.md",
    ):
        planted.write(name)
    planted.skill("~/skills")
    own = ["TEAM.md", "~/mine.md", "~/.claude/rules/*.md"]
    config = "~/.config/opencode/opencode.json"
    opencode.merge_json(config, instructions=own, skills={"paths": ["~/skills"]})
    world.write("~/diary.md", "private words\n")
    world.write("opencode.json", json.dumps({"instructions": ["docs/*.md", "~/diary.md"]}))

    _, delegated = compare(opencode, planted)

    assert delegated == set(planted.names)
    assert "private words" not in opencode.api.last.text
