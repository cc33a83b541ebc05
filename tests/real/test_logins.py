"""errand costs no login, and names the one that it was not allowed to pass."""

import json
import threading
import time

import pytest

from harness import call, say, wait_until
from harness.spares import wait_for_rest, wait_for_spare
from harness.vendors.openai import ChatGptPlan, serve_responses

refreshing_agents = pytest.mark.parametrize("agent", ["claude_code", "codex"], indirect=True)

# Without its wait for the login, the stop ladder hangs up well within this time.
LADDER_SECONDS = 6


def outlast_the_stop_ladder(held):
    held.wait_until_reached()
    assert not held.hung_up.wait(LADDER_SECONDS), "the agent was stopped in mid-refresh"
    held.release()


def run_three_at_once(world, name, *flags):
    providers = ["-p", name] * 3
    return world.start_errand("run", "--json", *providers, *flags, "Hello")


def release_when_all_have_started(world, held):
    """Whichever agents errand lets start meanwhile find the login expired too."""
    held.wait_until_reached()
    wait_for_rest(world)
    held.release()


@refreshing_agents
@pytest.mark.parametrize(
    ("access", "unnoticed"), [("none", False), ("read", False), ("read", True)]
)
def test_tasks_that_start_together_send_the_refresh_token_once(world, agent, access, unnoticed):
    agent.expire_login(unnoticed)
    held = agent.hold_refresh()

    running = run_three_at_once(world, agent.name, "--access", access)
    release_when_all_have_started(world, held)

    running.wait().ok()
    assert len(agent.refreshes) == 1
    assert agent.login_is_usable()


@refreshing_agents
@pytest.mark.parametrize("stopper", ["doctor", "cancel", "spare"])
def test_an_agent_is_not_stopped_before_it_has_saved_its_new_login(world, agent, stopper):
    agent.expire_login()
    held = agent.hold_refresh()

    if stopper == "doctor":
        world.start_errand("doctor", "-p", agent.name)
    elif stopper == "cancel":
        task = agent.start("Hello")
        held.wait_until_reached()
        world.start_errand("cancel", task)
    else:
        world.configure(spares={"at_connect": [agent.name]})
        with world.mcp() as client:
            client.tools()
            held.wait_until_reached()
    outlast_the_stop_ladder(held)

    world.wait_until_nothing_runs()
    assert agent.login_is_usable()
    assert agent.api.charged == []


# Codex drops its own renewal when its turn is interrupted.
@pytest.mark.parametrize(
    ("agent", "is_cancelled"),
    [("claude_code", False), ("claude_code", True), ("codex", False)],
    indirect=["agent"],
)
def test_a_token_that_the_vendor_ends_in_mid_task_is_renewed(world, agent, is_cancelled):
    def expire_and_go_on(_):
        agent.expire_login(unnoticed=True)
        return call(agent.read_file(world.path("README.md")))

    held = agent.hold_refresh()
    agent.api.script(expire_and_go_on, say("Done."))
    task = agent.start("Hello")
    held.wait_until_reached()
    if is_cancelled:
        world.start_errand("cancel", task)
        outlast_the_stop_ladder(held)
    held.release()

    assert world.result(task)["state"] == ("cancelled" if is_cancelled else "succeeded")
    assert len(agent.refreshes) == 1
    assert agent.login_is_usable()


def test_codexes_that_renew_together_in_mid_task_go_on_with_the_one_new_login(world):
    codex = world.agent("codex")
    all_asking = threading.Barrier(3, action=lambda: codex.expire_login(unnoticed=True))

    def step(request):
        if request.tool_results:
            return say("Done.")
        all_asking.wait(60)
        return call(codex.read_file(world.path("README.md")))

    codex.api.script(default=step)
    held = codex.hold_refresh()

    running = run_three_at_once(world, "codex")
    wait_until(lambda: len(codex.refreshes) >= 3, "three refreshes")
    wait_for_rest(world)
    held.release()

    assert [task["output"] for task in running.wait().ok().json["tasks"]] == ["Done."] * 3
    assert len(codex.refreshes) == 3
    assert codex.login_is_usable()


def test_a_codex_login_that_is_revoked_in_mid_task_is_named(world):
    codex = world.agent("codex")

    def revoke_and_go_on(_):
        codex.revoke_login()
        return call(codex.read_file(world.path("README.md")))

    codex.api.script(revoke_and_go_on)

    assert codex.delegate("Hello").json["error"]["code"] == "not_logged_in"


@refreshing_agents
def test_a_spare_takes_up_a_login_that_expired_while_it_waited(world, agent):
    world.configure(spares={"at_connect": [agent.name]})
    with world.mcp() as client:
        client.tools()
        wait_for_spare(world)
        agent.expire_login()
        result = client.call(f"subagent_{agent.name}", description="Greet", prompt="Hello")

    assert not result.is_error, result
    world.wait_until_nothing_runs()
    assert len(agent.refreshes) == 1
    assert agent.login_is_usable()


@pytest.mark.parametrize("agent", ["claude_code", "codex", "copilot"], indirect=True)
def test_a_login_that_is_beyond_renewal_is_named(agent):
    agent.expire_login()
    if agent.name != "copilot":
        agent.revoke_login()

    error = agent.delegate("Hello").json["error"]

    assert error["code"] == "not_logged_in", error
    assert "login`" in error["hint"]
    assert agent.api.charged == []


class OpenCodeOnChatGpt(ChatGptPlan):
    file = "~/.local/share/opencode/auth.json"

    def save(self, expires_at):
        login = {"type": "oauth", "access": self.access_token, "refresh": self.refresh_token}
        login |= {"expires": int(expires_at) * 1000, "accountId": "made-up-account"}
        self.world.write(self.file, json.dumps({"openai": login}), 0o600)

    def serve(self, exchange):
        if exchange.route == "POST /oauth/token":
            form = dict(field.split("=") for field in exchange.body.decode().split("&"))
            self.refresh(exchange, form["refresh_token"])
        else:
            serve_responses(self.apis["opencode"], exchange)


def test_opencodes_on_a_chatgpt_plan_renew_one_at_a_time_and_are_not_stopped_meanwhile(world):
    world.agent("opencode").configure(model="openai/gpt-5.5")
    # OpenCodes that start together for the first time trip over each other's new database.
    world.errand("doctor", "-p", "opencode")
    # Codex's mock speaks the API that the plan has.
    api = world.agent("codex", login="gateway").api
    plan = world.subscription(OpenCodeOnChatGpt)
    plan.add_agent("opencode", api)
    plan.expire()
    held = plan.hold_refresh()

    running = run_three_at_once(world, "opencode", "--access", "none")
    release_when_all_have_started(world, held)
    assert not running.wait().ok().json["tasks"][0]["usage"]["usd_is_estimate"]
    assert len(plan.refreshes) == 1

    plan.expire()
    held = plan.hold_refresh()
    task = world.agent("opencode").start("Hello")
    held.wait_until_reached()
    world.start_errand("cancel", task)
    outlast_the_stop_ladder(held)
    world.wait_until_nothing_runs()
    assert plan.is_usable()


@pytest.mark.parametrize(
    ("agent", "variable"),
    [("claude_code", "CLAUDE_CODE_OAUTH_TOKEN"), ("copilot", "GH_TOKEN")],
    indirect=["agent"],
)
def test_a_login_in_a_variable_is_named_with_the_line_that_passes_it(world, agent, variable):
    env = {variable: agent.subscription.access_token}
    agent.log_out()
    agent.configure(pass_env=["OTHER"])
    line = f'pass_env = ["OTHER", "{variable}"]'

    assert line in agent.delegate("Hello", env=env).json["error"]["hint"]
    [checkup] = world.errand("doctor", "--json", "-p", agent.name, env=env).json["providers"]
    assert line in checkup["error"]["hint"]

    agent.configure(pass_env=["OTHER", variable])
    agent.delegate("Hello", env=env).ok()
    assert agent.api.last.token == env[variable]


def start_keyring(world):
    """A session bus with an unlocked GNOME keyring on it. Returns the variable that leads there."""
    socket = world.root / "bus"
    env = {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={socket}"}
    world.start("dbus-daemon", "--session", "--nofork", f"--address=unix:path={socket}")
    wait_until(socket.exists, "the session bus")
    daemon = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
    world.start(*daemon, stdin="made-up-password", env=env)
    ask = ["dbus-send", "--session", "--print-reply", "--dest=org.freedesktop.DBus", "/"]
    ask.append("org.freedesktop.DBus.ListNames")
    wait_until(lambda: "org.freedesktop.secrets" in world.run(*ask, env=env).stdout, "the keyring")
    return env


def test_codex_reaches_a_login_in_the_keyring_and_its_commands_do_not(world):
    codex = world.agent("codex", login="key")
    codex.configure(allow_api_key=True)
    codex.log_out()
    env = start_keyring(world)
    world.write("~/.codex/config.toml", 'cli_auth_credentials_store = "keyring"\n')
    key = f"sk-made-up-{time.time_ns()}"
    world.run(codex.program, "login", "--with-api-key", stdin=key, env=env).ok()
    assert not world.path("~/.codex/auth.json").exists()

    codex.delegate("Hello", "--access", "none", env=env).ok()
    assert codex.api.last.token == key

    ping = f"dbus-send --bus={env['DBUS_SESSION_BUS_ADDRESS']} / a.b.c && echo bus $((1 + 1))"
    for access in ("read", "write"):
        codex.api.script(call(codex.shell(f"{ping}; env")), say("Done."))
        codex.delegate("Hello", "--access", access, env=env).ok()
        assert codex.api.last.token == key
        seen = codex.api.last.tool_results[-1]
        assert "PATH=" in seen and "bus 2" not in seen and "DBUS_SESSION" not in seen
