"""An HTTPS proxy on loopback that forwards nothing: it plays the vendors' hosts itself."""

import ssl
from collections.abc import Callable
from pathlib import Path

from . import authority
from .loopback import Exchange, LoopbackServer

Site = Callable[[Exchange], None]


class Proxy(LoopbackServer):
    """An outage here takes every host away. One on a mock API takes only its model requests."""

    def __init__(self, certificate_file: Path) -> None:
        super().__init__()
        certificate_file.write_text(authority.certificate_pem())
        self.sites: dict[str, Site] = {}  # by host
        self.seen: list[str] = []  # "METHOD host/path", or "CONNECT host" if it has no site
        self.env = {
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1,localhost",
            "SSL_CERT_FILE": str(certificate_file),
            "NODE_EXTRA_CA_CERTS": str(certificate_file),
        }

    def serve(self, exchange: Exchange) -> None:
        if isinstance(exchange.connection, ssl.SSLSocket):
            host = exchange.headers["host"].partition(":")[0]
            self.seen.append(f"{exchange.command} {host}{exchange.path}")
            return self.sites[host](exchange)
        self._reset_in_an_outage(exchange)
        host = exchange.path.partition(":")[0]
        if exchange.command == "CONNECT" and host in self.sites:
            self._open_tunnel(exchange, host)
        else:
            self.seen.append(f"{exchange.command} {host}")
            exchange.send_json(403, {})

    def _open_tunnel(self, exchange: Exchange, host: str) -> None:
        exchange.send_response(200)
        exchange.end_headers()
        exchange.close_connection = True
        context = authority.server_context(host)
        try:
            tunnel = context.wrap_socket(exchange.connection, server_side=True)
        except ssl.SSLError as refusal:
            if "UNKNOWN_CA" not in str(refusal):
                raise
            return self.seen.append(f"DISTRUSTED {host}")
        with tunnel:
            Exchange(tunnel, exchange.client_address, self)
