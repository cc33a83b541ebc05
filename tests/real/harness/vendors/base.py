"""What every subscription provides."""

import itertools
import threading
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ..loopback import HANG_UPS, Exchange
from ..mock_api import MockApi
from ..script import Held
from ..wires.base import Json

if TYPE_CHECKING:
    from ..world import World

MADE_UP_SECRET = "made-up-login-0123456789"

LIFETIME = 8 * 86_400  # of an access token, in seconds


class Subscription(ABC):
    """Only tokens that have expired are refused, so a test may bring a token of its own."""

    file: str  # where the agent saves the login

    def __init__(self, world: "World") -> None:
        self.world = world
        self.apis: dict[str, MockApi] = {}  # by provider
        self.expired_tokens: set[str] = set()
        self._serials = itertools.count()
        self.log_in()

    @abstractmethod
    def new_access_token(self, expires_at: float) -> str: ...

    @abstractmethod
    def save(self, expires_at: float) -> None:
        """Write the current tokens as the agent's own login command would."""

    @abstractmethod
    def hosts(self) -> list[str]: ...

    @abstractmethod
    def serve(self, exchange: Exchange) -> None: ...

    def add_agent(self, name: str, api: MockApi) -> None:
        self.apis[name] = api
        api.expired_tokens = self.expired_tokens
        self.world.proxy.sites |= dict.fromkeys(self.hosts(), self.serve)

    def log_in(self) -> None:
        """Save a new access token."""
        expires_at = time.time() + LIFETIME
        self.access_token = self.new_access_token(expires_at)
        self.save(expires_at)

    def expire(self, unnoticed: bool = False) -> None:
        self.expired_tokens.add(self.access_token)

    def is_usable(self) -> bool:
        return self.is_saved(self.access_token) and self.access_token not in self.expired_tokens

    def is_saved(self, token: str) -> bool:
        file = self.world.path(self.file)
        return file.exists() and f'"{token}"' in file.read_text()


class RefreshedSubscription(Subscription):
    """A refresh token works once, and is spent when it arrives, even if the answer is lost."""

    reuse_refusal: tuple[int, Json]
    rotates = True  # or else the one refresh token goes on working

    def __init__(self, world: "World") -> None:
        self.refreshes: list[str] = []
        self.refresh_token = "made-up-refresh-token-0"
        self._held: Held | None = None
        self._lock = threading.Lock()
        super().__init__(world)

    @abstractmethod
    def grant(self) -> Json:
        """The answer to a refresh."""

    def expire(self, unnoticed: bool = False) -> None:
        super().expire()
        if not unnoticed:
            an_hour_ago = time.time() - 3600
            self.access_token = self.new_access_token(an_hour_ago)
            super().expire()
            self.save(an_hour_ago)

    def revoke(self) -> None:
        self.expired_tokens.add(self.access_token)
        self.refresh_token = "made-up-refresh-token-that-nobody-has"

    def is_usable(self) -> bool:
        return self.is_saved(self.refresh_token)

    def hold_refresh(self) -> Held:
        self._held = Held()
        return self._held

    def refresh(self, exchange: Exchange, token: str) -> None:
        with self._lock:
            self.refreshes.append(token)
            if token != self.refresh_token:
                return exchange.send_json(*self.reuse_refusal)
            if self.rotates:
                self.refresh_token = f"made-up-refresh-token-{len(self.refreshes)}"
            self.access_token = self.new_access_token(time.time() + LIFETIME)
            grant, held, self._held = self.grant(), self._held, None
        try:
            if held:
                exchange.hold(held)
            exchange.send_json(200, grant)
        except HANG_UPS:
            if held:
                held.hung_up.set()
            raise
