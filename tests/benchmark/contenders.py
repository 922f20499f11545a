"""How each contender is started, and given the workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kube import Client
from processes import free_port, until
from sandbox import Sandbox, run
from workload import FILES, SUFFIXES, Claim, collection, manifest

Commands = list[Sequence[str | Path]]

CORBEL_COMPOSITION = "/apis/corbel.dev/v1alpha1/compositions/fleet"
CROSSPLANE_COMPOSITION = "/apis/apiextensions.crossplane.io/v1/compositions/fleet"
FUNCTION = "function-patch-and-transform"


@dataclass(frozen=True)
class Peer:
    program: Path
    crds: Path

    def install(self, sandbox: Sandbox) -> None:
        sandbox.apply("\n---\n".join(file.read_text() for file in sorted(self.crds.glob("*.yaml"))))


class Contender:
    workload = "corbel.yaml"
    composition = CORBEL_COMPOSITION

    @property
    def namespaced(self) -> bool:
        """Whether its Widgets are."""
        return self.workload != "crossplane-v1.yaml"

    def prepare(self, sandbox: Sandbox) -> Commands:
        """Installs what the engine needs to start, and says how to start it."""
        raise NotImplementedError

    def define(self, sandbox: Sandbox) -> None:
        sandbox.apply((FILES / self.workload).read_text())

    def submit(self, client: Client, claim: Claim) -> None:
        claim.create(client)


class Floor(Contender):
    """No engine: the client itself sends the least that one must."""

    def prepare(self, sandbox: Sandbox) -> Commands:
        return []

    def define(self, sandbox: Sandbox) -> None:
        sandbox.apply((FILES / "widget.yaml").read_text().replace("widget", "fleet").replace("Widget", "Fleet"))

    def submit(self, client: Client, claim: Claim) -> None:
        claim.create(client)
        client.text("PATCH", claim.path, {"metadata": {"finalizers": ["bench.example.org/floor"]}})
        for label in (f"{claim.name}-{suffix}" for suffix in SUFFIXES):
            widget = manifest("Widget", label, {**claim.spec, "label": label})
            client.text("POST", collection("widgets", claim.namespace), widget)
        client.text("PATCH", f"{claim.path}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})


class Corbel(Contender):
    def prepare(self, sandbox: Sandbox) -> Commands:
        return [[sandbox.corbel, "run", "--controllers=core"]]


class CorbelAsCrossplane(Contender):
    composition = CROSSPLANE_COMPOSITION

    def __init__(self, major: int) -> None:
        self.workload = f"crossplane-v{major}.yaml"

    def prepare(self, sandbox: Sandbox) -> Commands:
        return [[sandbox.corbel, "run", "--controllers=core", "--crossplane"]]


class Kro(Contender):
    workload = "kro.yaml"
    composition = "/apis/kro.run/v1alpha1/resourcegraphdefinitions/fleet"

    def __init__(self, peer: Peer) -> None:
        self._peer = peer

    def prepare(self, sandbox: Sandbox) -> Commands:
        self._peer.install(sandbox)
        flags = [
            "--metrics-bind-address=0",
            f"--health-probe-bind-address=127.0.0.1:{free_port()}",
            "--client-qps=2000",
            "--client-burst=3000",
            "--dynamic-controller-concurrent-reconciles=32",
            "--dynamic-controller-rate-limiter-rate-limit=1000",
            "--dynamic-controller-rate-limiter-burst-limit=2000",
        ]
        return [[self._peer.program, *flags]]


class Crossplane(Contender):
    composition = CROSSPLANE_COMPOSITION

    def __init__(self, major: int, peer: Peer, function: Path | None) -> None:
        self.workload, self._peer, self._function = f"crossplane-v{major}.yaml", peer, function

    def prepare(self, sandbox: Sandbox) -> Commands:
        self._peer.install(sandbox)
        sandbox.client.create_namespace("crossplane-system")
        certificates = self_signed(sandbox.folder / "crossplane-tls")
        flags = [
            f"--tls-client-certs-dir={certificates}",
            f"--cache-dir={sandbox.folder / 'crossplane-cache'}",
            f"--metrics-port={free_port()}",
            f"--health-probe-port={free_port()}",
            "--enable-webhooks=false",
            "--poll-interval=1h",
            "--max-reconcile-rate=100",
        ]
        commands: Commands = [[self._peer.program, "core", "start", *flags]]
        if self._function:
            address = f"127.0.0.1:{free_port()}"
            announce_function(sandbox.client, address)
            commands.append([self._function, f"--address={address}", f"--tls-certs-dir={certificates}"])
        return commands


def self_signed(folder: Path) -> Path:
    """One certificate that serves as the authority, the client's and the server's."""
    folder.mkdir()
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=benchmark"
    files: list[str | Path] = ["-keyout", folder / "tls.key", "-out", folder / "tls.crt"]
    run(["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files])
    (folder / "ca.crt").symlink_to("tls.crt")
    return folder


def announce_function(client: Client, address: str) -> None:
    """A paused revision without a Function gives Crossplane the address, and makes it pull no image."""
    revisions = "/apis/pkg.crossplane.io/v1/functionrevisions"
    until("FunctionRevisions are served", lambda: client.serves(revisions))
    metadata = {
        "name": FUNCTION,
        "labels": {"pkg.crossplane.io/package": FUNCTION},
        "annotations": {"crossplane.io/paused": "true"},
    }
    spec = {"desiredState": "Active", "image": f"localhost/{FUNCTION}:v0", "revision": 1}
    revision = {"apiVersion": "pkg.crossplane.io/v1", "kind": "FunctionRevision", "metadata": metadata, "spec": spec}
    client.send("POST", revisions, revision)
    status = {"endpoint": address, "capabilities": ["composition"]}
    client.send("PATCH", f"{revisions}/{FUNCTION}/status", {"status": status})
