"""A ChatGPT Plus plan."""

import base64
import json
import subprocess
import time
from functools import cache
from typing import TYPE_CHECKING

from .. import lab
from ..loopback import Exchange
from ..mock_api import MockApi
from ..wires.base import Json
from .base import LIFETIME, RefreshedSubscription

if TYPE_CHECKING:
    from ..world import World

ACCOUNT = "made-up-account"


class ChatGptPlan(RefreshedSubscription):
    file = "~/.codex/auth.json"
    reuse_refusal = (401, {"error": {"message": "Already used", "code": "refresh_token_reused"}})

    def __init__(self, world: "World") -> None:
        super().__init__(world)
        self.catalog = _bundled_catalog()  # the models that the plan offers

    def new_access_token(self, expires_at: float) -> str:
        """Codex reads the plan and the expiry from the token, and checks no signature."""
        plan = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT, "chatgpt_user_id": "me"}
        claims = {
            "exp": int(expires_at),
            "jti": str(next(self._serials)),
            "email": "me@example.invalid",
            "https://api.openai.com/auth": plan,
        }
        return f"{_jwt_part({'alg': 'none'})}.{_jwt_part(claims)}.made-up-signature"

    def save(self, expires_at: float) -> None:
        login = {
            "auth_mode": "chatgpt",
            "OPENAI_API_KEY": None,
            "tokens": self.grant() | {"account_id": ACCOUNT},
            "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expires_at - LIFETIME)),
        }
        self.world.write(self.file, json.dumps(login), 0o600)

    def grant(self) -> Json:
        return {
            "id_token": self.access_token,
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
        }

    def hosts(self) -> list[str]:
        return ["chatgpt.com", "auth.openai.com"]

    def serve(self, exchange: Exchange) -> None:
        if exchange.route == "POST /oauth/token":
            self.refresh(exchange, json.loads(exchange.body)["refresh_token"])
        elif exchange.route.endswith("/responses"):
            serve_responses(self.apis["codex"], exchange)
        elif exchange.token in self.expired_tokens:
            error = {"message": "The token has expired", "code": "token_expired"}
            exchange.send_json(401, {"error": error})
        elif exchange.route.endswith("/accounts/check"):
            self._check_account(exchange)
        elif exchange.route.endswith("/codex/models"):
            exchange.send_json(200, self.catalog)
        else:
            exchange.send_json(404, {})

    def _check_account(self, exchange: Exchange) -> None:
        account = {
            "id": ACCOUNT,
            "plan_type": "plus",
            "workspace_backend_origin": "https://chatgpt.com",
            "account_routing_override": "NO_CONSTRAINT",
        }
        choice = {"default_account_id": ACCOUNT, "account_ordering": [ACCOUNT]}
        exchange.send_json(200, {"accounts": [account], **choice})


def serve_responses(api: MockApi, exchange: Exchange) -> None:
    if not exchange.route.endswith("/responses"):
        exchange.send_json(404, {})
    elif exchange.command == "GET":
        # Codex asks for a WebSocket first, and on this status falls back to HTTP at once.
        exchange.send_json(426, {})
    else:
        api.serve_model(exchange)


@cache
def _bundled_catalog() -> Json:
    command = [str(lab.pinned_program("agents", "codex")), "debug", "models", "--bundled"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def _jwt_part(value: Json) -> str:
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")
