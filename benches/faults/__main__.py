"""The campaign's command line."""

import argparse
import signal
import sys
import time

from timing import describe_machine

from . import campaign, endurance


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/campaign")
    parser.add_argument("--seed", type=int, default=1, help="decides the tasks and the faults")
    parser.add_argument("--tasks", type=int, default=2100, help="tasks under faults; 0 for none")
    parser.add_argument(
        "--endurance", type=int, default=10_000, help="tasks for each measured door; 0 for none"
    )
    arguments = parser.parse_args()
    if any(count and count < 100 for count in (arguments.tasks, arguments.endurance)):
        parser.error("--tasks and --endurance must be 0, or 100 or more")

    # So that a world is closed, and its processes ended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(describe_machine(), flush=True)
    start, failures = time.monotonic(), []
    if arguments.tasks:
        failures += campaign.report(arguments.seed, arguments.tasks)
    if arguments.endurance:
        failures += endurance.report(arguments.endurance)
    print(f"\nThe run took {time.monotonic() - start:.0f} s.", flush=True)
    for failure in failures[:50]:
        print(f"benches/campaign: {failure}", file=sys.stderr)
    return 1 if failures else 0


sys.exit(main())
