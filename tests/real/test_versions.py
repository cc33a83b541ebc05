"""The versions that the manifests and the docs call tested are those that this suite pins."""

import tomllib
from pathlib import Path

from harness import AGENTS, lab

PROJECT = Path(__file__).resolve().parents[2]


def test_each_manifest_and_the_docs_state_the_pinned_version():
    agents = AGENTS | {"dsh_desktop": AGENTS["dsh"]}
    manifests = {file.stem: file for file in (PROJECT / "providers").glob("*.toml")}
    assert manifests.keys() - agents.keys() == {"defaults", "demo"}
    rows = (PROJECT / "docs/providers.md").read_text().splitlines()

    for name, agent in agents.items():
        pinned = lab.pinned_version(agent.pins, agent.package)
        manifest = tomllib.loads(manifests[name].read_text())
        if "extends" not in manifest:
            assert manifest["tested_version"] == pinned, name
        assert any(row.startswith(f"| `{name}` |") and f" {pinned} |" in row for row in rows), name
