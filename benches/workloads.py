"""The sandbox, the project's files, reviews and changes: much of each, beside a tenth of it."""

import json
import os
import pty
import select
import statistics
import subprocess
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from acp_door import Acp
from doors import INSTANT, Cli, Door, instant_world, order
from harness import World
from harness.waiting import PATIENCE
from instant_agent import run_command
from scale import HEAD, MIB, add_history, fill_repository, growth
from timing import print_table
from trial import OUTSIDE, Samples, Trial

SOURCE = "".join(f"let value_{line} = compute({line});\n" for line in range(40))
MARKDOWN = """\
## A heading

Some *words* with `code`, **weight** and [a link](https://example.com/page).

- One point
- Another

| Name | Value |
|---|---|
| one | 1 |

```rust
fn main() {}
```

"""


def report(rounds: int) -> None:
    # Each with its most rounds, and the kind of machine that it runs on.
    workloads: list[tuple[Callable[[Trial], None], int, str]] = [
        (commands, 3, "this"),
        (downloads, 3, "this"),
        (secrets, 3, "this"),
        (deny_rules, 3, "this"),
        (deny_rule_beside_packages, 3, "this"),
        (added_folder, 3, "this"),
        (installed_packages, 3, "this"),
        (monorepo, 3, "this"),
        (instructions, 3, "this"),
        (roles, 3, "this"),
        (reviews, 3, "this"),
        (changes, 1, "this"),
        (search, 3, "this"),
        (long_answer, 3, "this"),
        (on_end, 1, "this"),
        (landlock, 1, "no-namespaces"),
    ]
    small: Samples = {}
    large: Samples = {}
    for workload, most_rounds, system in workloads:
        for divisor, samples in ((10, small), (1, large)):
            with instant_world(system=system) as world:
                trial = Trial(world, divisor, min(rounds, most_rounds))
                workload(trial)
            samples.update(trial.samples)
    columns = list(dict.fromkeys(column for taken in large.values() for column in taken))
    rows = [[row, *(cell(small[row][one], large[row][one]) for one in columns)] for row in large]
    print_table(f"Workloads (ms, {HEAD})", ["", *columns], rows)


def cell(small: list[float], large: list[float]) -> str:
    return growth(statistics.median(small), statistics.median(large)) if large else ""


def time_command(trial: Trial, row: str, line: str, says: str, times: int = 1) -> None:
    trial.time_task(row, order(run=line, times=times), says)
    for _ in range(trial.rounds):
        outputs = trial.take(row, OUTSIDE, lambda: [run_command(line) for _ in range(times)])
        assert says in outputs[-1], outputs[-1]


def commands(trial: Trial) -> None:
    trial.world.configure(providers={"shelled": {"extends": INSTANT, "own_shell": False}})
    count = trial.part_of(100)
    time_command(trial, "100 commands in one task", "echo ran", "ran", count)
    many = order(shell="echo ran", times=count)
    trial.time_task("The same through errand's shell tool", many, "ran", provider="shelled")

    size = trial.part_of(30 * MIB)
    loud = f"yes 'test parser::reads_a_line ... ok' 2>&- | head -c {size}; echo end"
    time_command(trial, "A command that prints 30 MiB", loud, "end")
    row = "That command through errand's shell tool"
    trial.time_task(row, order(shell=loud), "end", provider="shelled")
    for door in trial.each_door():
        checked = partial(door.run, order(write="new.txt"), access="write", check=loud)
        check = trial.take("That command as a check", door.name, checked)["check"]
        assert check["state"] == "passed" and check["output"].rstrip().endswith("end"), check


class Zeros(BaseHTTPRequestHandler):
    """`GET /N` gives N bytes."""

    def do_GET(self) -> None:
        size = int(self.path[1:].partition("?")[0])
        self.send_response(200)
        self.send_header("Content-Length", str(size))
        self.end_headers()
        block = bytes(min(size, MIB))
        for start in range(0, size, MIB):
            self.wfile.write(block[: size - start])

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


@contextmanager
def download_server() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), Zeros) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def downloads(trial: Trial) -> None:
    size, count = trial.part_of(100 * MIB), trial.part_of(200)
    direct = "curl --silent --fail"
    # A tunnel, as HTTPS would take. Outside the sandbox no variable names a proxy.
    proxied = f"{direct} --noproxy '' --proxytunnel"
    with download_server() as host:
        trial.world.configure(providers={INSTANT: {"network": [host]}})
        large = f"{host}/{size} -o /dev/null --write-out '%{{size_download}} %{{http_connect}}'"
        time_command(trial, "100 MiB from a forwarded port", f"{direct} {large}", f"{size} 000")
        trial.time_task("100 MiB through the proxy", order(run=f"{proxied} {large}"), f"{size} 200")
        small = f"{proxied} '{host}/1000?[1-{count}]' | wc -c"
        time_command(trial, "200 small downloads through it", small, str(1000 * count))


def plant_secrets(trial: Trial) -> str:
    """Returns a command that says `only 0 read` if all are hidden."""
    trial.world.write(".gitignore", ".env\n")
    for number in range(trial.part_of(500)):
        trial.world.write(f"services/{number}/main.rs", SOURCE)
        trial.world.write(f"services/{number}/.env", "KEY=made-up\n")
    trial.world.commit()
    return (
        "test -s services/0/main.rs && echo only $(grep -ls made-up services/*/.env | wc -l) read"
    )


def secrets(trial: Trial) -> None:
    prompt = order(run=plant_secrets(trial))
    trial.time_task("A `read` task beside 500 ignored `.env` files", prompt, "only 0 read")
    trial.doors[0].run(order(), access="write")
    trial.time_task("A `write` task beside them", prompt, "only 0 read", access="write")


def deny(world: World, rules: list[str]) -> str:
    """Returns a command that says `only 1 read` if a rule hides `src/denied.kind0`."""
    world.configure(providers={INSTANT: {"vendor_settings": "claude"}})
    world.write(".claude/settings.json", json.dumps({"permissions": {"deny": rules}}))
    world.write("src/denied.kind0", "Words.\n")
    world.write("src/open.kind", "Words.\n")
    return "echo only $(grep -ls Words src/*.kind* | wc -l) read"


def deny_rules(trial: Trial) -> None:
    shapes = ["Read(**/*.kind{})", "Read(./private{}/**)", "Edit(/made{}/*.rs)", "Bash(tool{}:*)"]
    rules = [shape.format(number) for number in range(trial.part_of(50)) for shape in shapes]
    prompt = order(run=deny(trial.world, rules))
    fill_repository(trial.world, 2_000)
    trial.time_task("A `read` task under 200 deny rules, in 2,000 files", prompt, "only 1 read")
    trial.doors[0].run(order(), access="write")
    trial.time_task("A `write` task under them", prompt, "only 1 read", access="write")


def fill_with_packages(world: World, folder: str, files: int) -> None:
    """Ten files to a package. They are links to one, which take less time to make."""
    original = world.write(f"{folder}/index.js", SOURCE)
    for package in range(files // 10):
        library = world.path(f"{folder}/package-{package}/lib")
        library.mkdir(parents=True)
        for number in range(10):
            os.link(original, library / f"{number}.js")


def deny_rule_beside_packages(trial: Trial) -> None:
    prompt = order(run=deny(trial.world, ["Read(./src/denied.kind0)"]))
    trial.world.write(".gitignore", ".venv\n")
    fill_with_packages(trial.world, ".venv/lib", trial.part_of(20_000))
    trial.time_task("One deny rule, with 20,000 files in `.venv`", prompt, "only 1 read")


def added_folder(trial: Trial) -> None:
    fill_with_packages(trial.world, "~/library", trial.part_of(20_000))
    library = str(trial.world.path("~/library"))
    trial.world.configure(allowed_dirs=["@git", library])
    prompt = order(run=f"head -1 {library}/package-0/lib/0.js")
    trial.time_task("`--add-dir` with 20,000 files", prompt, "value_0", add_dir=[library])


def install_packages(trial: Trial) -> str:
    """Returns a command that says `value_0` if they are there."""
    trial.world.write(".gitignore", "node_modules\n.env\n")
    trial.world.commit()
    fill_with_packages(trial.world, "node_modules", trial.part_of(20_000))
    return "head -1 node_modules/package-0/lib/0.js"


def installed_packages(trial: Trial) -> None:
    prompt = order(run=install_packages(trial))
    trial.time_task("A `read` task with 20,000 files in `node_modules`", prompt, "value_0")
    trial.time_first_copy("The first `write` task with them")
    trial.time_task("A later one", prompt, "value_0", access="write")


def monorepo(trial: Trial) -> None:
    trial.world.write(".gitignore", "node_modules\n")
    for number in range(trial.part_of(100)):
        trial.world.write(f"parts/{number}/main.js", SOURCE)
        fill_with_packages(trial.world, f"parts/{number}/node_modules", 100)
    trial.world.commit()
    trial.doors[0].run(order(), access="write")
    prompt = order(run="head -1 parts/0/node_modules/package-0/lib/0.js")
    row = "A `write` task with 100 `node_modules` of 100 files each"
    trial.time_task(row, prompt, "value_0", access="write")


def instructions(trial: Trial) -> None:
    world, count = trial.world, trial.part_of(100)
    sources = {"project_files": ["AGENTS.md", ".agents/rules/**/*.md"]}
    world.configure(providers={INSTANT: {"instructions": sources}})
    for number in range(count):
        world.write(f"parts/{number}/AGENTS.md", f"Heed part {number}.\n")
        rule = f"---\npaths: parts/{number}/**\n---\nHeed rule {number}.\n"
        world.write(f".agents/rules/{number}.md", rule)
        skill = f"---\nname: skill-{number}\ndescription: Heed skill {number}.\n---\n{SOURCE}"
        world.write(f"~/.agents/skills/skill-{number}/SKILL.md", skill)
    world.commit()
    row = "100 each of nested instruction files, rules and skills"
    trial.time_task(row, order(count="Heed "), f"{3 * count} times")


def roles(trial: Trial) -> None:
    for number in range(trial.part_of(200)):
        role = f"---\ndescription: Role {number}\n---\nPlay part {number}.\n{SOURCE}"
        trial.world.write(f"~/.config/errand/roles/role-{number}.md", role)
    prompt = order(count="Play part 7.")
    trial.time_task("A task with one of 200 roles", prompt, "1 times", role="role-7")
    trial.time_task("A task with none of them", prompt, "0 times")


def commit_sources(world: World, count: int) -> list[str]:
    """The first half is in `src/a`, and the second in `src/b`."""
    paths = [f"src/{'ab'[2 * number // count]}/{number}.rs" for number in range(count)]
    for path in paths:
        world.write(path, f"// {path}\n{SOURCE}")
    world.commit()
    return paths


def edit_sources(words: str, pattern: str = "*.rs") -> str:
    """A command that changes the second line of each."""
    return f"sed -i '2s/.*/{words}/' src/*/{pattern} && echo edited"


def reviews(trial: Trial) -> None:
    paths = commit_sources(trial.world, trial.part_of(500))
    trial.world.run("sh", "-c", edit_sources("edited")).ok()
    row = "A task with a diff of 500 files attached"
    trial.time_task(row, order(count="+edited"), f"{len(paths)} times", diff="HEAD")
    for door in trial.each_door():
        review = partial(door.review, 2, paths[: trial.part_of(200)])
        trial.take("A review of it by two agents, with 200 findings each", door.name, review)


def changes(trial: Trial) -> None:
    count = len(commit_sources(trial.world, trial.part_of(500)))
    trial.doors[0].run(order(), access="write")
    row = "A `write` task that changes 500 files"
    prompt = order(run=edit_sources("theirs"))
    for door in trial.each_door():
        result = trial.take(row, door.name, partial(door.run, prompt, access="write"))
        assert result["changes"]["files_changed"] == count, result
        land_changes(trial, door, result["task_id"], count)
    acp = Acp(trial.world, INSTANT, "--access=write")
    for _ in range(trial.rounds):
        result = trial.take(row, acp.name, partial(acp.run, prompt, acp.open_session()))
        assert result["changes"]["files_changed"] == count, result


def land_changes(trial: Trial, door: Door, task: str, count: int) -> None:
    """In each way. The project ends as it began."""
    world = trial.world

    def apply(row: str, **options: Any) -> None:
        trial.take(row, door.name, partial(door.apply, task, **options))

    def files_with(text: str, *revision: str) -> int:
        return len(world.run("git", "grep", "-l", text, *revision).stdout.splitlines())

    for row, read in (("Its diff", door.diff), ("Its patch", door.patch)):
        assert trial.take(row, door.name, partial(read, task)).count("+theirs") == count
    apply("Apply it to a branch", branch=task)
    assert files_with("theirs", f"refs/heads/{task}") == count
    door.apply(task, undo=True)
    apply("Apply it")
    assert files_with("theirs") == count
    apply("Undo that", undo=True)
    assert files_with("theirs") == 0
    apply("Apply half of it", paths=["src/a"])
    assert files_with("theirs") == count // 2
    door.apply(task, undo=True)

    world.run("sh", "-c", edit_sources("ours", "*0.rs")).ok()
    trial.take("Show it, once 50 of the files have a conflict", door.name, partial(door.show, task))
    apply("Apply it with `--merge`", merge=True)
    assert files_with("<<<<<<<") == count // 10
    world.git("checkout", "--", ".")


def search(trial: Trial) -> None:
    cli = trial.doors[0]
    add_history(cli, trial.part_of(20_000))
    needle = cli.run("Find the race condition in the cache layer")["task_id"]

    def find(door: Door) -> None:
        assert [task["task_id"] for task in door.list_tasks(search="race cache")] == [needle]

    def find_many(door: Door) -> None:
        assert len(door.list_tasks(search="this")) >= 20

    trial.take("The first search of 20,000 tasks, which indexes them", cli.name, partial(find, cli))
    for door in trial.each_door():
        trial.take("A later one, with one match", door.name, partial(find, door))
        trial.take("One that all of them match", door.name, partial(find_many, door))


def on_terminal(world: World, *arguments: str) -> str:
    """All that errand shows on a terminal of 120 columns."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (40, 120))
    env = world.env | {"TERM": "xterm-256color", "ERRAND_PAGER": ""}
    command = [str(world.binary), *arguments]
    shown = bytearray()
    with subprocess.Popen(command, stdin=device, stdout=device, env=env, cwd=world.repo) as process:
        os.close(device)
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while data := os.read(screen, 2**16):
                shown += data
    os.close(screen)
    assert process.returncode == 0, shown[-2000:]
    return shown.decode()


def long_answer(trial: Trial) -> None:
    count = trial.part_of(MIB // len(MARKDOWN))
    task = Cli(trial.world).run(order(say=MARKDOWN, chunks=count))["task_id"]
    for _ in range(trial.rounds):
        show = partial(on_terminal, trial.world, "wait", task)
        shown = trial.take("1 MiB of Markdown, laid out on a terminal", Cli.name, show)
        assert shown.count("A heading") == count and "**weight**" not in shown, shown[:2000]


def on_end(trial: Trial) -> None:
    count = trial.part_of(20)
    pipe = trial.world.path("~/ended")
    os.mkfifo(pipe)
    trial.world.configure(on_end=f'echo "$ERRAND_TASK_STATE" > {pipe}')

    def run_all(run: Callable[[str], object]) -> None:
        for _ in range(count):
            run(order())
            assert select.select([ends], [], [], PATIENCE)[0], "`on_end` did not run"
            assert ends.readline() == b"succeeded\n"

    row = "20 tasks in a row, each until its `on_end` has run"
    # Open for writing too, so that the pipe does not end with each command.
    with pipe.open("r+b", buffering=0) as ends:
        for door in trial.each_door():
            trial.take(row, door.name, partial(run_all, door.run))
        acp = Acp(trial.world)
        for _ in range(trial.rounds):
            trial.take(row, acp.name, partial(run_all, acp.run))


def landlock(trial: Trial) -> None:
    row = "Under Landlock: 100 commands in one task"
    trial.time_task(row, order(shell="echo ran", times=trial.part_of(100)), "ran")
    prompt = order(shell=plant_secrets(trial), times=10)
    trial.time_task("Under Landlock: ten commands beside 500 `.env` files", prompt, "only 0 read")
    prompt = order(shell=install_packages(trial))
    trial.time_first_copy("Under Landlock: the first `write` task, with `node_modules` too")
    trial.time_task("Under Landlock: a later one", prompt, "value_0", access="write")
