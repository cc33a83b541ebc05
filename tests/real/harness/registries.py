"""PyPI, npm and crates.io in miniature, as sites of the world's proxy.

Each has the same packages, and each package holds a `GREETING` with its own name.
"""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from dataclasses import dataclass

from .loopback import Exchange
from .proxy import Proxy
from .wires.base import Json

VERSION = "1.0.0"
# Package managers pass over a release that is very new.
PUBLISHED = "2020-01-01T00:00:00Z"


@dataclass
class Document:
    data: bytes
    content_type: str = "application/octet-stream"


Documents = dict[str, Document]  # by host and path


def greeting(package: str) -> str:
    return f"hello from {package}"


def publish(proxy: Proxy, *packages: str) -> None:
    documents: Documents = {}
    for package in packages:
        documents |= _pypi(package) | _npm(package) | _crates(package)

    def serve(exchange: Exchange) -> None:
        document = documents.get(exchange.headers["host"] + exchange.path)
        if document is None:
            return exchange.send_json(404, {})
        length = str(len(document.data))
        exchange.send_head(200, {"content-type": document.content_type, "content-length": length})
        if exchange.command != "HEAD":
            exchange.wfile.write(document.data)

    proxy.sites |= {address.partition("/")[0]: serve for address in documents}


def _pypi(name: str) -> Documents:
    info = f"{name}-{VERSION}.dist-info"
    files = {
        f"{name}.py": f'GREETING = "{greeting(name)}"\n',
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {VERSION}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    wheel = _zip(files)
    filename = f"{name}-{VERSION}-py3-none-any.whl"
    address = f"files.pythonhosted.org/packages/{filename}"
    file = {
        "filename": filename,
        "url": f"https://{address}",
        "hashes": {"sha256": hashlib.sha256(wheel).hexdigest()},
        "upload-time": PUBLISHED,
    }
    index = {"meta": {"api-version": "1.1"}, "name": name, "files": [file]}
    return {
        f"pypi.org/simple/{name}/": _json(index, "application/vnd.pypi.simple.v1+json"),
        address: Document(wheel),
    }


def _npm(name: str) -> Documents:
    manifest = {"name": name, "version": VERSION}
    archive = _tar(
        {
            "package/package.json": json.dumps(manifest),
            "package/index.js": f'exports.GREETING = "{greeting(name)}";\n',
        }
    )
    address = f"registry.npmjs.org/{name}/-/{name}-{VERSION}.tgz"
    digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
    dist = {"tarball": f"https://{address}", "integrity": f"sha512-{digest}"}
    index = {
        "name": name,
        "dist-tags": {"latest": VERSION},
        "versions": {VERSION: {**manifest, "dist": dist}},
        "time": {VERSION: PUBLISHED, "modified": PUBLISHED},
    }
    return {f"registry.npmjs.org/{name}": _json(index), address: Document(archive)}


def _crates(name: str) -> Documents:
    """For a name of four letters or more: the index files shorter ones elsewhere."""
    folder = f"{name}-{VERSION}"
    crate = _tar(
        {
            f"{folder}/Cargo.toml": f'[package]\nname = "{name}"\nversion = "{VERSION}"\n',
            f"{folder}/src/lib.rs": f'pub const GREETING: &str = "{greeting(name)}";\n',
        }
    )
    checksum = hashlib.sha256(crate).hexdigest()
    index = {"name": name, "vers": VERSION, "deps": [], "features": {}, "cksum": checksum}
    return {
        "index.crates.io/config.json": _json({"dl": "https://static.crates.io/crates"}),
        f"index.crates.io/{name[:2]}/{name[2:4]}/{name}": _json(index),
        f"static.crates.io/crates/{name}/{VERSION}/download": Document(crate),
    }


def _json(value: Json, content_type: str = "application/json") -> Document:
    return Document(json.dumps(value).encode(), content_type)


def _zip(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return buffer.getvalue()


def _tar(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            data = text.encode()
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
