"""Argo CD, set up as the GitOps guide says."""

from harness import peers
from harness.cluster import Cluster, Json, dig
from harness.fleet import Fleet
from harness.shell import run, until
from harness.site import Site

APPLICATION = "applications.argoproj.io"
REFRESH = "argocd.argoproj.io/refresh"
APPLICATIONS = {"corbel": "corbel", "platform": "corbel-platform", "teams": "corbel-teams"}
# The core installation has no server, which would make these. Without a key, the controller misses changed settings.
MADE_BY_THE_SERVER = """
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: unused}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec:
  sourceRepos: ["*"]
  destinations: [{namespace: "*", server: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
"""


def _has_seen(application: Json, commit: str) -> bool:
    return set(dig(application, "status.sync.revisions") or []) == {commit}


class ArgoCd:
    namespace = Cluster("argocd")

    def bootstrap(self, site: Site, fleet: Fleet) -> None:
        peers.install(site, site.argocd, self.namespace)
        self.namespace.apply_text(MADE_BY_THE_SERVER)
        health = run(site.corbel, "export", "argocd", fleet.folder / "compositions")
        for patch in [health, (fleet.folder / "deploy/argocd/argocd-cm.yaml").read_text()]:
            self.namespace.kubectl("patch", "configmap", "argocd-cm", "--patch-file=/dev/stdin", stdin=patch)
        self.namespace.apply_text((fleet.folder / "deploy/argocd/root.yaml").read_text())

    def notify(self) -> None:
        """What a webhook from the Git server does. A request that comes during a refresh would be lost."""

        def is_refreshing(application: Json) -> bool:
            return REFRESH in application["metadata"].get("annotations", {})

        until("no refresh is under way", lambda: not any(map(is_refreshing, self.namespace.all(APPLICATION))))
        self.namespace.kubectl("annotate", APPLICATION, "--all", "--overwrite", f"{REFRESH}=normal")

    def green(self, part: str, commit: str) -> None:
        def is_green(application: Json) -> bool:
            states = [dig(application, f"status.{path}") for path in ("sync.status", "health.status")]
            return _has_seen(application, commit) and states == ["Synced", "Healthy"] and "operation" not in application

        self.namespace.until(APPLICATION, APPLICATIONS[part], f"is Synced and Healthy at {commit}", is_green)

    def waiting(self, part: str, commit: str) -> None:
        self._health(part, commit, "Progressing")

    def rolling_out(self, part: str, commit: str) -> None:
        self.waiting(part, commit)

    def red(self, part: str, commit: str) -> None:
        self._health(part, commit, "Degraded")

    def _health(self, part: str, commit: str, health: str) -> None:
        def holds(application: Json) -> bool:
            return _has_seen(application, commit) and dig(application, "status.health.status") == health

        self.namespace.until(APPLICATION, APPLICATIONS[part], f"is {health} at {commit}", holds)

    def syncs(self) -> object:
        """Changes whenever a sync had something to do."""
        return [dig(found, "status.operationState.startedAt") for found in self.namespace.all(APPLICATION)]
