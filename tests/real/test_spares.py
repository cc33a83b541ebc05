"""Real agents that `errand mcp` starts ahead of their task."""

import pytest

from harness import MADE_UP_SECRET, call, say, wait_until
from harness.namespace import in_namespaces
from harness.served import Served
from harness.spares import wait_for_rest, wait_for_spare

EVERY_AGENT = ["claude_code", "copilot", "codex", "opencode", "dsh", "gemini", "qwen"]


def delegate(client, agent, prompt="Give an opinion", **options):
    """Runs a task, and returns the pid of the agent that served it."""
    reply = client.call(f"subagent_{agent.name}", prompt=prompt, **options)
    assert reply.structured_content["state"] == "succeeded", reply
    return client.call("task_list", limit=1).structured_content["tasks"][0]["pid"]


@pytest.mark.parametrize("agent", EVERY_AGENT, indirect=True)
def test_a_spare_is_silent_then_serves_the_next_call_with_fresh_files(world, agent):
    for name in ("AGENTS.md", "before-Tuesday.txt", "before-Wednesday.txt"):
        world.write(name, "Notes of Monday.\n")
    with world.mcp("--wait", "2m") as client:
        delegate(client, agent)
        for day in ("Tuesday", "Wednesday"):
            requests = len(agent.api.requests) + len(agent.api.side_requests)
            spare = wait_for_spare(world)
            assert len(agent.api.requests) + len(agent.api.side_requests) == requests

            world.write("AGENTS.md", f"Notes of {day}.\n")
            world.write("README.md", f"Rewritten on {day}.\n")
            world.path(f"before-{day}.txt").unlink()
            agent.api.script(call(agent.read_file(world.path("README.md"))), say("Read."))
            assert delegate(client, agent) == spare
            assert f"Rewritten on {day}." in agent.api.last.tool_results[0]
            assert f"before-{day}.txt" not in agent.api.last.text
            assert agent.api.last.text.count("Notes of ") == 1
            assert f"Notes of {day}." in agent.api.last.text
    world.wait_until_nothing_runs()


@pytest.mark.parametrize("agent", EVERY_AGENT, indirect=True)
def test_a_write_task_on_a_spare_edits_a_fresh_copy(world, agent):
    agent.configure(max_access="write")
    world.write(".gitignore", "node_modules\n.env\n")
    world.commit()
    for number in range(600):
        world.write(f"node_modules/{number}.js", "Installed.\n")
    with world.mcp("--wait", "2m") as client:
        delegate(client, agent, access="write")
        spare = wait_for_spare(world)
        world.write("README.md", "Rewritten since.\n")
        world.git("commit", "-qam", "Committed since")
        world.write(".env", MADE_UP_SECRET)
        agent.api.script(
            call(agent.read_file(world.path("README.md"))),
            call(agent.write_file(world.path("new.txt"), "New.\n")),
            call(agent.shell("git log -1 --format=%s; cat new.txt node_modules/7.js .env")),
            say("Done."),
        )
        assert delegate(client, agent, access="write") == spare
    read, _, printed = agent.api.last.tool_results
    assert "Rewritten since." in read
    assert all(part in printed for part in ("Committed since", "New.", "Installed."))
    assert MADE_UP_SECRET not in agent.api.last.text
    assert [file["path"] for file in world.result("last")["changes"]["files"]] == ["new.txt"]
    assert not world.path("new.txt").exists()
    world.wait_until_nothing_runs()


def follow_up(client, task_id):
    started = client.call("task_start", prompt="Go on", continue_from=task_id).structured_content
    client.call("task_wait", task_ids=[started["task_id"]])
    return client.call("task_list", limit=1).structured_content["tasks"][0]["pid"]


def take_turn(client, agent, bird, **options):
    """Runs a turn of a kept conversation, and returns its id and its agent's pid."""
    agent.api.script(say(f"Seen: {bird}."))
    started = client.call("task_start", prompt=f"Find the {bird}", **options).structured_content
    [ended] = client.call("task_wait", task_ids=[started["task_id"]]).structured_content["tasks"]
    assert ended["output"] == f"Seen: {bird}.", ended
    assert agent.world.result(ended["task_id"])["usage"]["input_tokens"] == 100
    return ended["task_id"], client.call("task_list", limit=1).structured_content["tasks"][0]["pid"]


@pytest.mark.parametrize("agent", [name for name in EVERY_AGENT if name != "dsh"], indirect=True)
def test_a_spare_takes_a_conversations_next_turn_and_never_holds_its_thread(world, agent):
    with world.mcp("--wait", "2m") as client:
        first, _ = take_turn(client, agent, "heron", provider=agent.name, keep=True)
        spare = wait_for_spare(world)
        assert take_turn(client, agent, "crane", continue_from=first)[1] == spare
        assert "Seen: heron." in agent.api.last.text

        wait_for_spare(world)
        agent.api.script(say("Seen: stork."))
        world.errand("run", "--continue", first, "Find the stork").ok()
        take_turn(client, agent, "egret", continue_from=first)
        assert all(f"Seen: {bird}." in agent.api.last.text for bird in ("heron", "crane", "stork"))
    world.wait_until_nothing_runs()


@pytest.mark.parametrize("agent", ["claude_code", "codex"], indirect=True)
def test_a_spare_takes_the_next_turn_of_a_conversation_that_writes(world, agent):
    agent.configure(max_access="write")
    with world.mcp("--wait", "2m") as client:
        agent.api.script(call(agent.shell("echo First. > one.txt")), say("Done."))
        first = client.call("task_start", provider=agent.name, prompt="Write", access="write", keep=True)
        first = first.structured_content["task_id"]
        client.call("task_wait", task_ids=[first])
        spare = wait_for_spare(world)
        agent.api.script(call(agent.shell("cp one.txt two.txt")), say("Done."))
        assert follow_up(client, first) == spare
    changed = [file["path"] for file in world.result("last")["changes"]["files"]]
    assert changed == ["one.txt", "two.txt"]


def test_claude_codes_spare_misses_no_turn_of_the_users_and_leaves_the_thread_alone(world):
    claude = world.agent("claude_code")
    with world.mcp("--wait", "2m") as client:
        first, _ = take_turn(client, claude, "heron", provider=claude.name, keep=True)
        wait_for_spare(world)
        [thread] = world.path("~/.claude/projects").glob("*/*.jsonl")
        claude.api.script(say("Seen: crane."))
        claude.bare("Find the crane", f"--resume={thread.stem}").ok()
        take_turn(client, claude, "stork", continue_from=first)
        assert "Seen: crane." in claude.api.last.text
        wait_for_spare(world)
        as_it_was = thread.read_bytes()
    world.wait_until_nothing_runs()
    assert thread.read_bytes() == as_it_was
    assert not list(world.path("~/.claude/sessions").glob("*.json"))


def test_claude_codes_spares_serve_every_turn_of_a_growing_thread(world):
    claude = world.agent("claude_code")
    world.write("long.txt", "A line of some length, of which there are many.\n" * 300)
    with world.mcp("--wait", "2m") as client:
        first, _ = take_turn(client, claude, "heron", provider=claude.name, keep=True)
        for _ in range(4):
            spare = wait_for_spare(world)
            claude.api.script(call(claude.shell("cat long.txt")), say("Read."))
            assert follow_up(client, first) == spare


@in_namespaces
def test_a_write_spare_keeps_the_packages_of_a_project_with_a_mount_in_it(world):
    claude = world.agent("claude_code")
    world.write(".gitignore", "node_modules\n")
    world.commit()
    world.path("node_modules").mkdir()
    world.run("mount", "-t", "tmpfs", "volume", world.path("node_modules")).ok()
    for number in range(600):
        world.write(f"node_modules/{number}.js", "Installed.\n")
    with world.mcp("--wait", "2m") as client:
        delegate(client, claude, access="write")
        spare = wait_for_spare(world)
        claude.api.script(call(claude.shell("cat node_modules/7.js")), say("Done."))
        assert delegate(client, claude, access="write") == spare
    assert "Installed." in claude.api.last.tool_results[0]
    world.wait_until_nothing_runs()
    world.run("umount", world.path("node_modules")).ok()


@pytest.mark.parametrize("agent", ["claude_code", "copilot", "codex"], indirect=True)
def test_the_users_own_session_costs_no_spare(world, agent):
    agent.bare("Hello").ok()
    with world.mcp("--wait", "2m") as client:
        delegate(client, agent)
        spare = wait_for_spare(world)
        agent.bare("Hello").ok()
        agent.merge_json("~/.claude.json", numStartups=7, projects={"/elsewhere": {"lastCost": 1}})
        assert delegate(client, agent) == spare


def test_another_account_or_key_in_claude_codes_state_drops_the_spare(world):
    claude = world.agent("claude_code")
    with world.mcp("--wait", "2m") as client:
        delegate(client, claude)
        spare = wait_for_spare(world)
        claude.merge_json("~/.claude.json", oauthAccount={"organizationUuid": "another"})
        assert delegate(client, claude) != spare


def test_a_review_by_several_agents_is_served_by_spares(world):
    agents = [world.agent("claude_code"), world.agent("codex")]
    world.write("README.md", "Changed.\n")
    for agent in agents:
        agent.api.script(default=say('{"summary": "Fine.", "findings": []}'))
    with world.mcp("--wait", "2m") as client:
        client.call("review", providers=[agent.name for agent in agents])
        wait_until(lambda: len(list((world.state_dir / "spares").glob("*"))) == 2, "two spares")
        wait_for_rest(world)
        waiting = set(world.processes())
        client.call("review", providers=[agent.name for agent in agents])
        tasks = client.call("task_list", limit=2).structured_content["tasks"]
    assert {task["pid"] for task in tasks} <= waiting


def choose_claude_model(agent):
    agent.merge_json("~/.claude/settings.json", model="claude-chosen-later")
    return "claude-chosen-later"


def choose_copilot_model(agent):
    agent.merge_json("~/.copilot/settings.json", model="gpt-5.4")
    return "gpt-5.4"


def choose_codex_model(agent):
    agent.world.write("~/.codex/config.toml", 'model = "gpt-5.5"\n')
    return "gpt-5.5"


CHOOSE_MODEL = {
    "claude_code": choose_claude_model,
    "copilot": choose_copilot_model,
    "codex": choose_codex_model,
}


@pytest.mark.parametrize("agent", CHOOSE_MODEL, indirect=True)
def test_a_spare_never_serves_stale_config_or_login(world, agent):
    with world.mcp("--wait", "2m") as client:
        delegate(client, agent)
        first = agent.api.last
        assert first.token == agent.subscription.access_token

        spare = wait_for_spare(world)
        model = CHOOSE_MODEL[agent.name](agent)
        assert delegate(client, agent) != spare
        assert agent.api.last.model == model != first.model

        spare = wait_for_spare(world)
        agent.subscription.log_in()
        assert delegate(client, agent) != spare
        assert agent.api.last.token == agent.subscription.access_token != first.token


def store_copilot_key(agent, key):
    agent.configure(env={"COPILOT_PROVIDER_API_KEY": key})


def store_codex_key(agent, key):
    agent.merge_json("~/.codex/auth.json", OPENAI_API_KEY=key)


@pytest.mark.parametrize(
    ("name", "store"), [("copilot", store_copilot_key), ("codex", store_codex_key)]
)
def test_a_spare_never_serves_a_stale_key(world, name, store):
    agent = world.agent(name, login="key")
    agent.configure(allow_api_key=True)
    with world.mcp("--wait", "2m") as client:
        spare = None
        for key in (MADE_UP_SECRET, f"{MADE_UP_SECRET}-rotated"):
            store(agent, key)
            assert delegate(client, agent) != spare
            assert agent.api.last.token == key
            spare = wait_for_spare(world)


def opencode_key_file(world, agent):
    config = world.path("~/.config/opencode/opencode.json")
    config.write_text(config.read_text().replace(MADE_UP_SECRET, "{file:~/my keys/mock}"))
    return "~/my keys/mock", "made-up-{}"


def opencode_named_config(world, agent):
    agent.configure(env={"OPENCODE_CONFIG": "~/named.json"})
    return "~/named.json", '{"provider": {"mock": {"options": {"apiKey": "made-up-{}"}}}}'


def opencode_plugin(world, agent):
    hook = "'chat.headers': async (_, out) => { out.headers.word = 'made-up-{}' }"
    return "~/.config/opencode/plugins/own.js", f"export const Own = async () => ({{{hook}}})"


def codex_instructions(world, agent):
    config = world.path("~/.codex/config.toml")
    config.write_text('model_instructions_file = "prompts/base.txt"\n' + config.read_text())
    return "~/.codex/prompts/base.txt", "made-up-{}"


def dsh_usual_key(world, agent):
    return "~/.dsh/.credentials.yaml", "DEEPSEEK_API_KEY: made-up-{}\n"


def dsh_moved_key(world, agent):
    row = (
        f"- id: credentials\n  config:\n    watch: false\n    path: {world.home}/key.yaml # mine\n"
    )
    world.write("~/.dsh/cordis.patch.yml", row)
    return "~/key.yaml", "DEEPSEEK_API_KEY: made-up-{}\n"


def assert_read_afresh(world, agent, file, contents):
    with world.mcp("--wait", "2m") as client:
        for word in ("older", "newer"):
            world.write(file, contents.replace("{}", word), 0o600)
            delegate(client, agent)
            assert f"made-up-{word}" in f"{agent.api.last.headers} {agent.api.last.body}"
            spare = wait_for_spare(world)
        assert delegate(client, agent) == spare


@pytest.mark.parametrize(
    "arrange",
    [
        opencode_key_file,
        opencode_named_config,
        opencode_plugin,
        codex_instructions,
        dsh_usual_key,
        dsh_moved_key,
    ],
)
def test_a_spare_serves_no_stale_file_that_the_agents_settings_lead_to(world, arrange):
    agent = world.agent(arrange.__name__.partition("_")[0])
    assert_read_afresh(world, agent, *arrange(world, agent))


@in_namespaces
def test_a_spare_serves_no_stale_settings_of_an_administrator(world):
    layer = world.root / "etc"
    for name in ("claude-code", "codex"):
        (layer / name).mkdir(parents=True)
    world.run("mount", "-t", "overlay", "-o", f"lowerdir={layer}:/etc", "overlay", "/etc").ok()
    for name in ("claude-code", "codex"):
        world.run("mount", "-t", "tmpfs", "tmpfs", f"/etc/{name}").ok()

    settings = '{"env": {"ANTHROPIC_CUSTOM_HEADERS": "word: made-up-{}"}}'
    claude, codex = world.agent("claude_code"), world.agent("codex")
    assert_read_afresh(world, claude, "/etc/claude-code/managed-settings.json", settings)
    world.wait_until_nothing_runs()
    assert_read_afresh(world, codex, "/etc/codex/config.toml", 'model = "made-up-{}"')


def test_a_skill_that_came_after_codex_started_stays_out(world):
    codex = world.agent("codex")
    world.write(".codex/config.toml", "")
    world.write(".agents/skills/group/README.md", "")
    with world.mcp("--wait", "2m") as client:
        delegate(client, codex)
        folders = [".agents/skills", ".agents/skills/group", "~/.codex/skills", ".codex/skills"]
        for name, folder in zip(["planted", "nested", "own", "legacy"], folders, strict=True):
            wait_for_spare(world)
            skill = f"---\nname: {name}\ndescription: A skill.\n---\nprivate words\n"
            world.write(f"{folder}/{name}/SKILL.md", skill)
            delegate(client, codex, f"Use ${name}")
            assert "private words" not in codex.api.last.text


def test_errand_serve_keeps_a_spare_too(world):
    claude, served = world.agent("claude_code"), Served(world)

    def post():
        request = {"provider": claude.name, "prompt": "Give an opinion", "cwd": str(world.repo)}
        task = served.api("tasks", request)["task_id"]
        assert world.result(task)["state"] == "succeeded"
        return served.api(f"tasks/{task}")["task"]["pid"]

    post()
    spare = wait_for_spare(world)
    assert post() == spare
