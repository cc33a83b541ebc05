"""The user's route and login are followed or refused, and never swapped."""

import ssl

import pytest

from harness import authority, call, say

SETTINGS = "~/.claude/settings.json"
KEY = "sk-made-up-gateway-key-0123456789"


@pytest.fixture
def claude(world):
    return world.agent("claude_code")


def save_variables(claude, **variables):
    claude.merge_json(SETTINGS, env={"ANTHROPIC_BASE_URL": claude.api.url} | variables)


def cloud_variables(claude, cloud):
    return {
        f"CLAUDE_CODE_USE_{cloud}": "1",
        f"CLAUDE_CODE_SKIP_{cloud}_AUTH": "1",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "ANTHROPIC_AWS_WORKSPACE_ID": "made-up-workspace",
        "ANTHROPIC_AWS_BASE_URL": f"{claude.api.url}/cloud",
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{claude.api.url}/cloud",
    }


def went_only_to_the_cloud(claude):
    return claude.api.requests == [] and any("/cloud" in line for line in claude.api.refused)


@pytest.mark.parametrize("cloud", ["MANTLE", "ANTHROPIC_AWS"])
def test_a_cloud_in_the_settings_is_refused_until_it_may_pay_and_then_followed(claude, cloud):
    save_variables(claude, **cloud_variables(claude, cloud))

    assert claude.delegate("Hello").json["error"]["code"] == "api_key_not_allowed"
    assert claude.api.requests == []

    claude.configure(allow_api_key=True)
    claude.delegate("Hello")
    assert went_only_to_the_cloud(claude)


def test_a_cloud_in_the_environment_is_refused_with_the_line_that_follows_it(claude):
    env = cloud_variables(claude, "MANTLE")
    names = ", ".join(f'"{name}"' for name in sorted(env))

    assert f"pass_env = [{names}]" in claude.delegate("Hello", env=env).json["error"]["hint"]

    claude.configure(pass_env=list(env))
    claude.delegate("Hello", env=env)
    assert went_only_to_the_cloud(claude)

    claude.configure(pass_env=[], env={"CLAUDE_CODE_USE_MANTLE": ""})
    claude.delegate("Hello", env=env).ok()


def test_an_unknown_route_stops_the_task_and_its_route(world, claude):
    codex = world.agent("codex")
    world.configure(routes={"both": {"providers": ["claude_code", "codex"]}})
    save_variables(claude, CLAUDE_CODE_USE_NEW_CLOUD="1")

    error = world.errand("run", "--json", "-p", "both", "Hello").json["error"]

    assert error["code"] == "unsupported" and "CLAUDE_CODE_USE_NEW_CLOUD" in error["message"]
    assert claude.api.requests + codex.api.requests == []

    save_variables(claude, CLAUDE_CODE_USE_NEW_CLOUD="0", CLAUDE_CODE_USE_NATIVE_FILE_SEARCH="1")
    claude.delegate("Hello").ok()


def test_a_gateway_gets_its_headers_and_client_certificate(world, claude):
    certificate = world.write("~/company/client.pem", authority.client_pem(), 0o600)
    context = authority.server_context("gateway.example.invalid")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=authority.certificate_pem())
    world.proxy.sites["gateway.example.invalid"] = claude.api.serve
    save_variables(
        claude,
        ANTHROPIC_BASE_URL="https://gateway.example.invalid",
        ANTHROPIC_CUSTOM_HEADERS="x-team: blue",
        CLAUDE_CODE_CLIENT_CERT=str(certificate),
        CLAUDE_CODE_CLIENT_KEY=str(certificate),
    )

    claude.delegate("Hello", "--timeout", "60s").ok()

    assert claude.api.last.headers["x-team"] == "blue"
    assert "POST gateway.example.invalid/v1/messages" in str(world.proxy.seen)


@pytest.mark.parametrize("source", ["variable", "helper"])
def test_a_gateways_saved_key_is_used_or_refused_and_no_command_sees_it(world, claude, source):
    if source == "variable":
        save_variables(claude, ANTHROPIC_AUTH_TOKEN=KEY)
    else:
        claude.merge_json(SETTINGS, apiKeyHelper=f"./key.sh 2>/dev/null || echo {KEY}")
        world.write("key.sh", f"#!/bin/sh\n{claude.tripwire('helper')}\n", 0o755)

    error = claude.delegate("Hello").json["error"]
    assert error["code"] == "api_key_not_allowed" and "allow_api_key = true" in error["hint"]
    assert claude.api.requests == []

    claude.configure(allow_api_key=True)
    claude.api.script(call(claude.shell("env")), say("Done."))
    assert KEY not in claude.delegate("Hello", "--dry-run").ok().stdout
    claude.delegate("Hello", "--access", "write").ok()
    assert KEY in str(claude.api.last.headers)
    assert "PATH=" in claude.api.last.text and KEY not in claude.api.last.text
    assert claude.tripped == set()

    claude.configure(allow_api_key=False, env={"ANTHROPIC_API_KEY": ""})
    claude.delegate("Hello").ok()
    assert claude.api.last.token == claude.subscription.access_token


def test_a_gateways_key_in_the_shell_is_passed_or_refused(claude):
    env = {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_CUSTOM_HEADERS": "x-team: blue"}

    hint = claude.delegate("Hello", env=env).json["error"]["hint"]
    assert 'pass_env = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"]' in hint
    assert claude.api.requests == []

    claude.configure(pass_env=list(env))
    claude.delegate("Hello", env=env).ok()
    assert (claude.api.last.token, claude.api.last.headers["x-team"]) == (KEY, "blue")

    save_variables(claude, ANTHROPIC_AUTH_TOKEN=f"{KEY}-saved")
    claude.delegate("Hello").ok()
    assert claude.api.last.token == f"{KEY}-saved"


def test_copilots_own_endpoint_in_the_environment_is_not_swapped_for_github(world):
    copilot = world.agent("copilot")
    env = {"COPILOT_PROVIDER_BASE_URL": f"{copilot.api.url}/v1", "COPILOT_MODEL": "mock-model"}

    hint = copilot.delegate("Hello", env=env).json["error"]["hint"]
    assert 'pass_env = ["COPILOT_PROVIDER_BASE_URL"]' in hint
    assert copilot.api.requests == []

    copilot.configure(pass_env=["COPILOT_PROVIDER_BASE_URL"])
    copilot.delegate("Hello", env=env).ok()
    assert not any("/chat/completions" in line for line in world.proxy.seen)
