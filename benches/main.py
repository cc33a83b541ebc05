"""The benchmark's command line. `benches/run` starts it, offline and with the pinned tools."""

import argparse
import signal
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial

import endings
import features
import http_streams
import one_shot
import overhead
import scale
import workloads
from timing import describe_machine

SECTIONS: dict[str, Callable[[int], None]] = {
    "one-shot": partial(
        one_shot.report, ["claude_code", "codex", "copilot", one_shot.ON_SUBSCRIPTION]
    ),
    # Each of their starts takes seconds.
    "one-shot-others": lambda rounds: one_shot.report(
        ["opencode", "dsh", one_shot.WITH_SKILLS], min(rounds, 5)
    ),
    "endings": endings.report,
    "server": overhead.report_server,
    "overhead": overhead.report_task,
    "features": features.report,
    "payloads": scale.report_payloads,
    "crowd": scale.report_crowd,
    "history": scale.report_history,
    "worktree": scale.report_worktree,
    "workloads": workloads.report,
    "http": http_streams.report,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/run")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=9, help="samples of each slow figure")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")

    # So that a world is closed, and its processes ended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(describe_machine(), flush=True)
    failed = []
    for name in arguments.sections or SECTIONS:
        start = time.monotonic()
        try:
            SECTIONS[name](arguments.rounds)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"[{name}: {time.monotonic() - start:.0f} s]", file=sys.stderr, flush=True)
    if failed:
        print(f"benches/run: failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
