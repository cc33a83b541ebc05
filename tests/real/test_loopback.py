"""Commands may share the machine's loopback, so no port of a task may serve a stranger."""

import contextlib
import http.client

import psutil

from harness import hold


def status(port, method, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path)
        return connection.getresponse().status
    finally:
        connection.close()


def listening_ports(world):
    sockets = []
    for process in world.family.alive():
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets += process.net_connections()
    return {own.laddr.port for own in sockets if own.status == psutil.CONN_LISTEN}


def test_every_port_of_a_running_task_wants_a_secret(world, agent):
    held = hold("Working")
    agent.api.script(held)
    agent.start("Wait", "--access", "write")
    held.wait_until_reached()

    ports = listening_ports(world)

    # This path starts one of OpenCode's sessions, and would name a server at errand's endpoint.
    assert {status(port, "POST", "/session") for port in ports} <= {401}
    assert ports or agent.name != "opencode"
