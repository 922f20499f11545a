"""An application team's namespace: its claims, and a pod from which it uses them."""

import json
import secrets
from functools import cached_property

from harness.cluster import Cluster, Json, brief, dig, is_ready, name_of
from harness.installation import PREFIX
from harness.shell import until
from harness.site import Site

APP = "apps.platform.example.com"
DATABASE = "postgresqlinstances.database.example.org"
TENANT = "tenants.platform.example.com"
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
# Arguments: host, port and path.
HTTP_GET = r'exec 3<>"/dev/tcp/$0/$1" && printf "GET %s HTTP/1.0\r\n\r\n" "$2" >&3 && cat <&3'


def new_namespace() -> str:
    return PREFIX + secrets.token_hex(3)


def claim(api_version: str, kind: str, name: str, **spec: object) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def database(name: str, composition: str, **parameters: object) -> Json:
    return claim(
        "database.example.org/v1alpha1",
        "PostgreSQLInstance",
        name,
        compositionRef={"name": f"postgresql-{composition}"},
        parameters={"size": "small", "region": "us-east-1", **parameters},
        writeConnectionSecretToRef={"name": name},
    )


def restarts(pod: Json) -> int:
    return sum(container["restartCount"] for container in dig(pod, "status.containerStatuses") or [])


class Team(Cluster):
    def __init__(self, site: Site, namespace: str) -> None:
        super().__init__(namespace)
        self.site = site

    def app(self, name: str, composition: str) -> Json:
        """Its migration writes the row `anvil`, and its database is `NAME-db`."""
        return claim(
            "platform.example.com/v1",
            "App",
            name,
            image=self.site.shop_image,
            database={"name": f"{name}-db", "class": composition},
            migration={"command": ["shop", "migrate", "anvil"]},
        )

    def set_parameters(self, name: str, **parameters: object) -> None:
        self.patch(DATABASE, name, {"spec": {"parameters": parameters}})

    def start_pod(self, name: str, container: Json | None = None, **spec: object) -> str:
        idle = {"name": "main", "image": self.site.shop_image, "command": ["sleep", "inf"]}
        containers = [{**idle, "securityContext": RESTRICTED, **(container or {})}]
        pod = {"containers": containers, "terminationGracePeriodSeconds": 1, **spec}
        until("pods can be made", lambda: self.get("serviceaccount", "default"))
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod})
        self.ready("pod", name)
        return name

    @cached_property
    def client(self) -> str:
        return self.start_pod("client")

    def start_listener(self) -> str:
        """Returns the address of a pod that takes connections on port 8080."""
        serving = {"command": ["shop", "serve"], "env": [{"name": "PORT", "value": "8080"}]}
        return str(self.get("pod", self.start_pod("listener", serving))["status"]["podIP"])

    def reaches(self, host: str, port: int) -> bool:
        script = 'if timeout 3 bash -c ": </dev/tcp/$0/$1"; then echo open; fi'
        return self.run("bash", "-c", script, host, str(port)) == "open\n"

    def run(self, *command: str, stdin: str = "") -> str:
        return self.kubectl("exec", "--stdin", self.client, "--", "timeout", "20", *command, stdin=stdin)

    def psql(self, login: dict[str, str], statement: str, *environment: str) -> str:
        """One attempt, with a connection Secret's `uri`."""
        options = ["--no-align", "--tuples-only", "--quiet", "--set=ON_ERROR_STOP=1", f"--command={statement}"]
        return self.run("env", *environment, "psql", login["uri"], *options).strip()

    def log_in(self, name: str) -> dict[str, str]:
        """Waits for a database claim, and for the cluster's DNS and network to lead to it."""
        secret = self.ready(DATABASE, name)["spec"]["writeConnectionSecretToRef"]["name"]
        login = self.secret(secret)
        until(
            "the server answers", lambda: self.run("pg_isready", "-h", login["host"], "-p", login["port"]), patience=45
        )
        return login

    def write_row(self, name: str, row: str) -> None:
        self.psql(self.log_in(name), f"CREATE TABLE wares (name text); INSERT INTO wares VALUES ('{row}')")

    def rows(self, name: str) -> str:
        return self.psql(self.log_in(name), "SELECT name FROM wares")

    def http(self, host: str, port: int = 80, path: str = "/") -> tuple[int, str]:
        head, _, body = self.run("bash", "-c", HTTP_GET, host, str(port), path).partition("\n\n")
        return int(head.split()[1]) if head else 0, body.strip()

    def page(self, app: str) -> tuple[int, str]:
        """What a Ready App first answers at its URL."""
        host = self.ready(APP, app)["status"]["url"].removeprefix("http://")
        return until("its Service leads to it", lambda: self.http(host), patience=45)

    def pods_of(self, kind: str) -> list[Json]:
        pods = [pod for pod in self.all("pods") if not dig(pod, "metadata.deletionTimestamp")]
        return [pod for pod in pods if kind in [owner["kind"] for owner in dig(pod, "metadata.ownerReferences") or []]]

    def account(self) -> str:
        """What a person would look at after a failure."""
        lines = [self.kubectl("get", "pods,pvc,jobs"), self.kubectl("events", "--types=Warning")]
        lines += [json.dumps({name_of(found): brief(found)}) for found in self.all("claim")]
        for pod in self.all("pods"):
            if dig(pod, "status.phase") != "Pending" and not is_ready(pod):
                lines += [name_of(pod), self.kubectl("logs", name_of(pod), "--tail=15", "--ignore-errors")]
        return "\n".join(lines)
