"""A throw-away certificate authority, which only the processes of a world trust."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from . import lab

NAME = "CN=Mock authority"
# Either way from now, since some tests move the clock.
VALIDITY = timedelta(days=90)


def certificate_pem() -> str:
    return _root()[1].public_bytes(Encoding.PEM).decode()


def client_pem() -> str:
    """A client's key and its certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    certificate = _draft("CN=client", key).add_extension(usage, critical=False)
    return _pem(key, certificate.sign(_root()[0], SHA256())).decode()


@cache
def server_context(host: str) -> ssl.SSLContext:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(f"CN={host}", key)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(_root()[0], SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # `ssl` loads a key only from a file.
    with tempfile.NamedTemporaryFile(dir=lab.location("ERRAND_SCRATCH")) as file:
        Path(file.name).write_bytes(_pem(key, certificate))
        context.load_cert_chain(file.name)
    return context


@cache
def _root() -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
    key = ec.generate_private_key(ec.SECP256R1())
    may_sign = x509.BasicConstraints(ca=True, path_length=0)
    return key, _draft(NAME, key).add_extension(may_sign, critical=True).sign(key, SHA256())


def _draft(subject: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(NAME),
        subject_name=x509.Name.from_rfc4514_string(subject),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - VALIDITY,
        not_valid_after=now + VALIDITY,
    )


def _pem(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + certificate.public_bytes(Encoding.PEM)
