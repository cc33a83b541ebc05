"""The harness sees what other tests assert to be absent; if it were blind they would pass."""

import http.client
import socket

from harness import hold, wait_until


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
