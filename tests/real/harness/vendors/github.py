"""A Copilot plan on GitHub, whose token is never refreshed."""

import json

from ..loopback import Exchange
from ..mock_api import MockApi
from ..wires.base import Json
from .base import Subscription

MODEL_HOST = "api.individual.githubcopilot.com"
DEFAULT_MODEL = "claude-sonnet-4.6"
GEMINI = "gemini-3.6-flash"
EFFORTS = {
    DEFAULT_MODEL: ["low", "medium", "high"],
    "gpt-5.4": ["low", "medium", "high"],
    GEMINI: [],
}

PLAN = {
    "login": "me",
    "copilot_plan": "individual",
    "access_type_sku": "monthly_subscriber",
    "chat_enabled": True,
    "cli_enabled": True,
    # Without this, Copilot starts no MCP server of the user's, and says nothing.
    "is_mcp_enabled": True,
    "endpoints": {"api": f"https://{MODEL_HOST}"},
    "organization_login_list": [],
    "quota_snapshots": {},
}


class CopilotPlan(Subscription):
    file = "~/.copilot/config.json"

    def new_access_token(self, expires_at: float) -> str:
        return f"gho_madeUp{next(self._serials):030}"

    def save(self, expires_at: float) -> None:
        user = {"host": "https://github.com", "login": "me"}
        accounts = ("https://github.com:me", "https://github.com:me:github")
        login = {
            "authTokens": {account: {"token": self.access_token} for account in accounts},
            "loggedInUsers": [user | {"kind": "githubDotCom"}],
            "lastLoggedInUser": user,
            # `copilot login` writes the above, as it does without a keyring. A session adds this.
            "firstLaunchAt": "2026-03-11T00:00:00.000Z",
        }
        self.world.write(self.file, json.dumps(login), 0o600)

    def hosts(self) -> list[str]:
        return ["github.com", "api.github.com", "api.githubcopilot.com", MODEL_HOST]

    def serve(self, exchange: Exchange) -> None:
        match exchange.route:
            case "POST /chat/completions":
                self._api_for(json.loads(exchange.body)["model"]).serve_model(exchange)
            case _ if exchange.token in self.expired_tokens:
                exchange.send_json(401, {"message": "Bad credentials"})
            case "GET /user":
                exchange.send_json(200, {"login": "me", "id": 1})
            case "GET /copilot_internal/user":
                exchange.send_json(200, PLAN)
            case "GET /models":
                exchange.send_json(200, {"object": "list", "data": list(map(_model, EFFORTS))})
            case _:
                exchange.send_json(404, {})

    def _api_for(self, model: str) -> MockApi:
        """Two providers share this login, and only the model tells their requests apart."""
        name = "gemini_copilot" if model == GEMINI else "copilot"
        return self.apis.get(name) or next(iter(self.apis.values()))


def _model(name: str) -> Json:
    supports: Json = {"streaming": True, "tool_calls": True, "vision": True}
    if EFFORTS[name]:
        supports["reasoning_effort"] = EFFORTS[name]
    limits = {
        "max_context_window_tokens": 128_000,
        "max_prompt_tokens": 100_000,
        "max_output_tokens": 16_000,
        "vision": {
            "max_prompt_image_size": 3 * 1024 * 1024,
            "max_prompt_images": 5,
            "supported_media_types": ["image/jpeg", "image/png", "image/webp", "image/gif"],
        },
    }
    return {
        **dict.fromkeys(("id", "name", "version"), name),
        "object": "model",
        "vendor": "mock",
        "model_picker_enabled": True,
        "preview": False,
        "is_chat_default": name == DEFAULT_MODEL,
        "policy": {"state": "enabled"},
        "capabilities": {
            "family": name,
            "type": "chat",
            "tokenizer": "o200k_base",
            "limits": limits,
            "supports": supports,
        },
        "supported_endpoints": ["/chat/completions"],
        "billing": {"is_premium": False, "multiplier": 1},
    }
