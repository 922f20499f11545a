"""A platform team's Git repository, made as the GitOps guide says, and served over HTTP."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import yaml

from harness import installation
from harness.cloud import Cloud
from harness.paths import REPOSITORY
from harness.shell import run
from harness.site import Site

GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}


class Fleet:
    def __init__(self, folder: Path, url: str) -> None:
        self.folder, self.url = folder, url

    def git(self, *arguments: str) -> str:
        author = ["-c", "user.name=Suite", "-c", "user.email=suite@example.org"]
        return run("git", "-C", self.folder, *author, *arguments, environment=GIT).strip()

    def replace(self, file: str, old: str, new: str) -> None:
        text = (self.folder / file).read_text()
        assert old in text, f"{file} has no {old!r}"
        (self.folder / file).write_text(text.replace(old, new))

    def commit(self) -> str:
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def revert(self) -> str:
        self.git("revert", "--no-edit", "HEAD")
        return self.git("rev-parse", "HEAD")


def _fill(fleet: Fleet, site: Site, cloud: Cloud) -> None:
    for part in ["compositions", "crds", "deploy"]:
        shutil.copytree(REPOSITORY / part, fleet.folder / part, symlinks=True)
    fleet.git("init", "--initial-branch=main")
    for file in ["deploy/argocd/root.yaml", "deploy/argocd/applications/corbel.yaml"]:
        fleet.replace(file, "https://git.example.org/fleet.git", fleet.url)
    fleet.replace("deploy/gitops/corbel/installation.yaml", "id: production", f"id: {installation.new_id()}")
    account = [thing for thing in cloud.settings if thing["apiVersion"].startswith(("aws.", "corbel."))]
    (fleet.folder / "deploy/gitops/platform/account.yaml").write_text(yaml.safe_dump_all(account))

    overlay = fleet.folder / "deploy/gitops/corbel/kustomization.yaml"
    kustomization = yaml.safe_load(overlay.read_text())
    kustomization["images"][0]["newName"], kustomization["images"][0]["newTag"] = site.image.split(":")
    additions = [("Deployment", "aws", "/spec/template/spec/containers/0/env/-", one) for one in cloud.environment]
    for provider in ["aws", "postgres"]:
        additions += [("NetworkPolicy", provider, "/spec/egress/-", rule) for rule in installation.to_the_cloud(site)]
    kustomization["patches"] = [
        {
            "target": {"kind": kind, "name": f"corbel-{provider}"},
            "patch": yaml.safe_dump([{"op": "add", "path": path, "value": value}]),
        }
        for kind, provider, path, value in additions
    ]
    overlay.write_text(yaml.safe_dump(kustomization))


def _handler(root: str) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path, _, query = self.path.partition("?")
            request = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            request["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
            request["HTTP_CONTENT_ENCODING"] = self.headers.get("Content-Encoding", "")
            environment = {**GIT, **request, "GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1"}
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = subprocess.run(
                ["git", "http-backend"], input=body, env=environment, capture_output=True, check=True
            )
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply.stdout)

        do_POST = do_GET

    return Handler


@contextmanager
def served(site: Site, cloud: Cloud) -> Iterator[Fleet]:
    with tempfile.TemporaryDirectory() as root, ThreadingHTTPServer((site.host_address, 0), _handler(root)) as server:
        fleet = Fleet(Path(root) / "fleet", f"http://{site.host_address}:{server.server_port}/fleet")
        _fill(fleet, site, cloud)
        Thread(target=server.serve_forever).start()
        try:
            yield fleet
        finally:
            server.shutdown()
