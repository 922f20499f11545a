"""A network mirror of OpenTofu providers that has AWS's, for a cluster that reaches no registry."""

import functools
import json
import ssl
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import tools
from harness.images import ARCHITECTURE
from harness.paths import CACHE
from harness.shell import run, say

VERSION = "6.46.0"
ROOT = CACHE / "mirror"


def fill() -> None:
    """It needs a route out, so it comes before the node."""
    folder = ROOT / "registry.opentofu.org/hashicorp/aws"
    if (folder / f"{VERSION}.json").exists():
        return
    [program] = tools.conda(f"terraform-provider-aws={VERSION}").glob("plugins/**/terraform-provider-aws_*")
    say("packing the AWS provider")
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{VERSION}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(program, program.name)
    listing = {"archives": {f"linux_{ARCHITECTURE}": {"url": f"{VERSION}.zip"}}}
    (folder / f"{VERSION}.json").write_text(json.dumps(listing))


@contextmanager
def serving(address: str, scratch: Path) -> Iterator[tuple[str, str]]:
    """Yields its URL, and the certificate that a client must trust."""
    key, certificate = scratch / "mirror.key", scratch / "mirror.crt"
    names = ["-subj", "/CN=mirror", "-addext", f"subjectAltName=IP:{address}", "-addext", "basicConstraints=CA:FALSE"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *names)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer((address, 0), functools.partial(SimpleHTTPRequestHandler, directory=ROOT)) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://{address}:{server.server_port}", certificate.read_text()
        finally:
            server.shutdown()
