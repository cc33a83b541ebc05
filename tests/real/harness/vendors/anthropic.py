"""A Claude Max plan."""

import json

from ..loopback import Exchange
from ..wires.base import Json
from .base import DAY, MADE_UP_SECRET, RefreshedSubscription

SCOPES = ["user:inference", "user:profile"]


class ClaudePlan(RefreshedSubscription):
    file = "~/.claude/.credentials.json"
    reuse_refusal = (400, {"error": "invalid_grant"})
    _issued = 0

    def new_access_token(self, expires_at: float) -> str:
        self._issued += 1
        return MADE_UP_SECRET if self._issued == 1 else f"{MADE_UP_SECRET}-{self._issued}"

    def save(self, expires_at: float) -> None:
        login = {
            "accessToken": self.access_token,
            "refreshToken": self.refresh_token,
            "expiresAt": int(expires_at) * 1000,
            "scopes": SCOPES,
            "subscriptionType": "max",
        }
        self.world.write(self.file, json.dumps({"claudeAiOauth": login}), 0o600)

    def grant(self) -> Json:
        return {
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
            "expires_in": 8 * DAY,
            "scope": " ".join(SCOPES),
            "token_type": "Bearer",
        }

    def hosts(self) -> list[str]:
        return ["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"]

    def serve(self, exchange: Exchange) -> None:
        match exchange.route:
            case "POST /v1/oauth/token":
                self.refresh(exchange, json.loads(exchange.body)["refresh_token"])
            case "POST /v1/messages":
                self.apis["claude_code"].serve_model(exchange)
            case _:
                exchange.send_json(404, {})
