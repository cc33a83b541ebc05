"""firewall.py UID COMMAND...

Runs COMMAND as that user with loopback as its only network, on macOS. It needs root.

macOS has no network namespaces, and errand's sandbox cannot start inside another. So COMMAND gets
a group of its own, whose packets pf refuses. Names are still looked up, by a system service.
"""

import contextlib
import grp
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator

# The system's own rules include every anchor below `com.apple`.
ANCHOR = f"com.apple/errand-{os.getpid()}"
RULES = """\
pass out quick inet proto {{ tcp udp }} to 127.0.0.0/8 group {group} no state
pass out quick inet6 proto {{ tcp udp }} to ::1 group {group} no state
block return out quick proto {{ tcp udp }} all group {group}
"""
FIRST_GROUP = 100_000


class NotIsolated(Exception):
    pass


def pfctl(*arguments: str, rules: str = "") -> str:
    done = subprocess.run(["pfctl", *arguments], input=rules, capture_output=True, text=True)
    if done.returncode != 0:
        raise NotIsolated(f"pfctl {' '.join(arguments)} failed: {done.stderr.strip()}")
    return done.stdout + done.stderr


@contextlib.contextmanager
def blocked(group: int) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        pfctl("-a", ANCHOR, "-f", "-", rules=RULES.format(group=group))
        undo.callback(pfctl, "-a", ANCHOR, "-F", "rules")
        # pf stays on for as long as anyone holds a token.
        if token := re.search(r"Token : (\d+)", pfctl("-E")):
            undo.callback(pfctl, "-X", token[1])
        yield


def own_address() -> str:
    """One of this machine's that is not loopback, and to which the rules therefore apply."""
    interfaces = subprocess.run(["ifconfig"], capture_output=True, text=True, check=True).stdout
    found = re.search(r"\binet (?!127\.)([\d.]+)", interfaces)
    if not found:
        raise NotIsolated("the machine has no address on which to try the firewall")
    return found[1]


def reaches(address: str, user: int, group: int) -> bool:
    """Whether a process of that group can connect to a listener that this one opens there."""
    with socket.create_server((address, 0)) as listener:
        if (child := os.fork()) == 0:
            try:
                os.setgid(group)
                os.setuid(user)
                client = socket.socket()
                client.settimeout(5)
                client.connect(listener.getsockname())
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1] == 0


def unused_group() -> int:
    group = FIRST_GROUP + os.getpid()
    with contextlib.suppress(KeyError):
        raise NotIsolated(f"the group {grp.getgrgid(group).gr_name} has the id {group}")
    return group


def main(user: int, command: list[str]) -> int:
    group = unused_group()
    address = own_address()
    if not reaches(address, user, group):
        raise NotIsolated(f"{address} cannot be reached without the firewall either")
    with blocked(group):
        if reaches(address, user, group):
            raise NotIsolated("the firewall lets connections out")
        if not reaches("127.0.0.1", user, group):
            raise NotIsolated("the firewall closes loopback too")
        try:
            return subprocess.run(command, user=user, group=group, extra_groups=[]).returncode
        finally:
            # Nothing may outlive the rules. The status is 1 if nothing has.
            subprocess.run(["pkill", "-KILL", "-G", str(group)])


if __name__ == "__main__":
    try:
        sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
    except NotIsolated as cause:
        sys.exit(f"tests/real/offline: the network cannot be closed: {cause}")
