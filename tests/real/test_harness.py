"""The harness sees what other tests assert to be absent; if it were blind they would pass."""

import http.client
import os
import signal
import socket

import pytest

from harness import call, hold, wait_until


def test_loopback_is_the_only_network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]


def test_a_detached_process_with_no_environment_is_seen(world):
    assert world.processes() == {}

    world.run("sh", "-c", "cd / && env -i setsid sleep 987 >/dev/null 2>&1 &").ok()

    wait_until(lambda: list(world.processes().values()) == ["sleep 987"], "the sleeper")


def test_a_hang_up_is_recorded_and_not_charged(world):
    codex = world.agent("codex")
    held = hold("Half an ans")
    codex.api.script(held)
    running = world.start(codex.program, *codex.bare_arguments("Answer"))
    held.wait_until_reached()
    assert not codex.api.last.hung_up

    running.process.terminate()

    held.wait_for_hang_up()
    assert codex.api.last.hung_up
    assert codex.api.charged == []


def test_a_proxy_tunnel_is_refused_and_recorded(world):
    api = world.agent("codex").api
    target = f"127.0.0.1:{api.server_port}"
    connection = http.client.HTTPConnection(target)

    connection.request("CONNECT", target)

    assert connection.getresponse().status == 403
    assert api.refused == [f"CONNECT {target}"]


def test_the_proxy_forwards_nothing(world):
    api = world.agent("codex").api
    connection = http.client.HTTPConnection("127.0.0.1", world.proxy.server_port)

    connection.request("CONNECT", f"127.0.0.1:{api.server_port}")

    assert connection.getresponse().status == 403
    assert (world.proxy.seen, api.refused) == (["CONNECT 127.0.0.1"], [])


@pytest.mark.parametrize("agent", ["claude_code", "codex"], indirect=True)
@pytest.mark.parametrize("unnoticed", [False, True])
def test_an_expired_login_is_refreshed_once_and_an_old_copy_of_it_is_dead(world, agent, unnoticed):
    agent.expire_login(unnoticed)
    file, token = world.path(agent.plan.file), agent.subscription.refresh_token
    old_copy = file.read_text()

    agent.bare("Hello").ok()

    assert agent.refreshes == [token]
    assert agent.api.last.token == agent.subscription.access_token
    assert agent.login_is_usable()

    file.write_text(old_copy)
    assert not agent.login_is_usable()
    assert agent.bare("Hello").code != 0
    assert set(agent.refreshes[1:]) == {token}
    assert len(agent.api.requests) == 1


@pytest.mark.parametrize("agent", ["claude_code", "codex"], indirect=True)
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_login_is_lost_if_the_agent_is_killed_in_mid_refresh(world, agent, is_killed):
    agent.expire_login()
    held = agent.hold_refresh()
    running = world.start(agent.program, *agent.bare_arguments("Hello"))
    held.wait_until_reached()

    if is_killed:
        os.killpg(running.process.pid, signal.SIGKILL)
        held.wait_for_hang_up()
    held.release()

    assert (running.process.wait() != 0) == is_killed
    assert agent.login_is_usable() != is_killed


@pytest.mark.parametrize("agent", ["claude_code", "codex", "copilot"], indirect=True)
def test_a_login_that_ends_in_mid_task_is_refused(world, agent):
    def end_login(request):
        agent.expire_login() if agent.name == "copilot" else agent.revoke_login()
        return call(agent.read_file(world.path("README.md")))

    agent.api.script(end_login)

    assert agent.bare("Hello").code != 0

    assert len(agent.api.requests) == 1 and agent.api.expired_requests
    assert not agent.login_is_usable()


@pytest.mark.parametrize("agent", ["claude_code", "codex", "copilot"], indirect=True)
def test_an_outage_lets_no_model_request_through_until_it_is_released(world, agent):
    outage = agent.api.start_outage()
    running = world.start(agent.program, *agent.bare_arguments("Hello"))
    outage.wait_for_resets(1)
    assert agent.api.requests == []

    outage.release()

    assert running.process.wait() == 0
    assert len(agent.api.charged) == 1


def test_an_outage_of_the_proxy_opens_no_tunnel_until_it_is_released(world):
    def connect():
        connection = http.client.HTTPConnection("127.0.0.1", world.proxy.server_port)
        connection.request("CONNECT", "chatgpt.com:443")
        return connection.getresponse().status

    world.agent("codex")
    outage = world.proxy.start_outage()
    with pytest.raises(ConnectionResetError):
        connect()

    outage.release()

    assert (connect(), outage.resets) == (200, 1)
