"""A Claude Max plan."""

import json

from ..loopback import Exchange
from ..wires.base import Json
from .base import LIFETIME, MADE_UP_SECRET, RefreshedSubscription

SCOPES = ["user:inference", "user:profile"]


class ClaudePlan(RefreshedSubscription):
    file = "~/.claude/.credentials.json"
    reuse_refusal = (400, {"error": "invalid_grant"})

    def new_access_token(self, expires_at: float) -> str:
        return f"{MADE_UP_SECRET}-{next(self._serials)}"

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
            "expires_in": LIFETIME,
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
