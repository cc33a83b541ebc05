"""Alibaba Cloud's Coding Plan, which Qwen Code's `/auth` saves as a key for the plan's own host."""

import json

from ..loopback import Exchange
from ..wires.base import Json
from .base import MADE_UP_SECRET, Subscription

HOST = "coding-intl.dashscope.aliyuncs.com"
MODELS = ["qwen3-coder-plus", "qwen3.5-plus"]


def settings(base_url: str, variable: str, key: str) -> Json:
    models = [
        {"id": name, "name": name, "baseUrl": base_url, "envKey": variable} for name in MODELS
    ]
    return {
        "modelProviders": {"openai": models},
        "env": {variable: key},
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": MODELS[0]},
    }


class CodingPlan(Subscription):
    file = "~/.qwen/settings.json"

    def new_access_token(self, expires_at: float) -> str:
        return f"sk-sp-{MADE_UP_SECRET}-{next(self._serials)}"

    def save(self, expires_at: float) -> None:
        saved = settings(f"https://{HOST}/v1", "BAILIAN_CODING_PLAN_API_KEY", self.access_token)
        self.world.write(self.file, json.dumps(saved), 0o600)

    def hosts(self) -> list[str]:
        return [HOST]

    def serve(self, exchange: Exchange) -> None:
        self.apis["qwen"].serve(exchange)
