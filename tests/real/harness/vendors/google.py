"""A Google account with Gemini Code Assist, which is Gemini CLI's "Login with Google"."""

import json
from urllib.parse import parse_qs

from ..loopback import Exchange
from ..mock_api import MockApi
from ..wires.base import Json
from ..wires.gemini import GenerateContent
from .base import LIFETIME, MADE_UP_SECRET, RefreshedSubscription

KEY_HOST = "generativelanguage.googleapis.com"


class GooglePlan(RefreshedSubscription):
    file = "~/.gemini/oauth_creds.json"
    reuse_refusal = (400, {"error": "invalid_grant"})
    rotates = False

    def new_access_token(self, expires_at: float) -> str:
        return f"{MADE_UP_SECRET}-{next(self._serials)}"

    def save(self, expires_at: float) -> None:
        login = {
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
            "token_type": "Bearer",
            "expiry_date": int(expires_at) * 1000,
        }
        self.world.write(self.file, json.dumps(login), 0o600)

    def grant(self) -> Json:
        return {"access_token": self.access_token, "expires_in": LIFETIME, "token_type": "Bearer"}

    def hosts(self) -> list[str]:
        return ["cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"]

    def serve(self, exchange: Exchange) -> None:
        if exchange.route == "POST /token":
            self.refresh(exchange, parse_qs(exchange.body.decode())["refresh_token"][0])
        elif exchange.route.lower().endswith("generatecontent"):
            serve_gemini(self.apis["gemini"], exchange)
        elif exchange.token in self.expired_tokens:
            exchange.send_json(401, {"error": "invalid_token"})
        elif exchange.route == "POST /tokeninfo":
            exchange.send_json(200, {"expires_in": LIFETIME, "scope": "cloud-platform"})
        elif exchange.route.endswith("/userinfo"):
            exchange.send_json(200, {"email": "me@example.invalid"})
        elif exchange.route.endswith(":loadCodeAssist"):
            tier = {"id": "standard-tier", "name": "Gemini Code Assist"}
            exchange.send_json(200, {"currentTier": tier, "cloudaicompanionProject": "made-up"})
        else:
            exchange.send_json(200, {})


def serve_gemini(api: MockApi, exchange: Exchange) -> None:
    assert isinstance(api.wire, GenerateContent)
    if exchange.route.lower().endswith("generatecontent"):
        api.wire.unwrap(exchange)
        api.serve_model(exchange)
    else:
        exchange.send_json(404, {})
