"""An agent is spared the parsing of the machine's certificates, and still trusts just those."""

import shutil
from pathlib import Path

import pytest

from harness import call, say

pytestmark = pytest.mark.mounts
SHORT_BUNDLES = {
    "claude_code": "{scratch}/added-authorities.pem",
    "codex": "/var/ssl/cert.pem",
    "copilot": "{scratch}/errand-short-bundle.pem",
}
every_agent = pytest.mark.parametrize("name", SHORT_BUNDLES)


def agent_over_tls(world, name):
    agent = world.agent(name, login="subscription")
    if name == "claude_code":
        world.path("~/.claude/settings.json").unlink()
        world.proxy.sites["api.anthropic.com"] = agent.api.serve
    return agent


def errand_run_on_machine(world, name, places):
    """Only `/etc/ssl/certs` may know the authority of the mock's proxy."""
    authority = Path(world.env.pop("SSL_CERT_FILE"))
    del world.env["NODE_EXTRA_CA_CERTS"]
    folder = shutil.copytree("/etc/ssl/certs", world.root / "certs", symlinks=True)
    if "folder" in places:
        subject = world.run("openssl", "x509", "-hash", "-noout", "-in", authority).stdout.strip()
        shutil.copy(authority, folder / "company.pem")
        (folder / f"{subject}.0").symlink_to("company.pem")
    if "bundle" in places:
        bundle = folder / "ca-certificates.crt"
        certificates = bundle.read_text() + authority.read_text()
        bundle.unlink()
        bundle.write_text(certificates)
    with_folder = (
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -B "$0" /etc/ssl/certs && exec "$@"',
        folder,
    )
    return (*with_folder, world.binary, "run", "-p", name, "Look")


@every_agent
@pytest.mark.parametrize("places", ["folder and bundle", "folder", "bundle"])
def test_an_authority_that_was_added_to_the_machine_is_trusted(world, name, places):
    agent = agent_over_tls(world, name)
    given = []

    def look_at_its_bundle(_):
        [scratch] = Path(world.env["TMPDIR"]).glob("errand-*")
        file = SHORT_BUNDLES[name].format(scratch=scratch)
        rooms = [Path(f"/proc/{pid}/root{file}") for pid in world.processes(agent.program_name)]
        given.extend(file.read_text() for file in rooms if file.exists())
        return call(agent.shell("env | grep _CERT"))

    agent.api.script(look_at_its_bundle, say("Done."))

    assert "Done." in world.run(*errand_run_on_machine(world, name, places)).ok().stdout

    assert any(line.startswith("POST") for line in world.proxy.seen)
    assert not any(line.startswith("DISTRUSTED") for line in world.proxy.seen)
    assert ".pem" not in agent.api.last.tool_results[0]
    assert given and given[0].count("BEGIN CERTIFICATE") < 30


@every_agent
def test_no_other_is(world, name):
    agent = agent_over_tls(world, name)
    agent.api.script(say("Done."))

    run = world.run(*errand_run_on_machine(world, name, ""), "--timeout", "3s")

    assert run.code == 1 and not agent.api.requests


def test_an_authority_that_claude_codes_own_state_names_stays_its_choice(world):
    agent = agent_over_tls(world, "claude_code")
    agent.merge_json("~/.claude.json", env={"NODE_EXTRA_CA_CERTS": world.env["SSL_CERT_FILE"]})

    plan = world.run(*errand_run_on_machine(world, agent.name, ""), "--dry-run", "--json").ok()

    assert "_CERT" not in plan.stdout
