"""Flux, as `flux bootstrap --path deploy/flux` leaves it."""

import time

from harness import peers
from harness.cluster import Cluster, Json, condition, dig, is_ready
from harness.fleet import Fleet
from harness.site import Site

KUSTOMIZATION = "kustomizations.kustomize.toolkit.fluxcd.io"
BOOTSTRAP = """
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system}
spec: {url: "URL", ref: {branch: main}, interval: 1m}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system}
spec: {path: deploy/flux, prune: true, interval: 10m, sourceRef: {kind: GitRepository, name: flux-system}}
"""


class Flux:
    namespace = Cluster("flux-system")

    def bootstrap(self, site: Site, fleet: Fleet) -> None:
        peers.install(site, site.flux, self.namespace)
        self.namespace.apply_text(BOOTSTRAP.replace("URL", fleet.url))

    def notify(self) -> None:
        """What a webhook from the Git server does."""
        request = f"reconcile.fluxcd.io/requestedAt={time.time()}"
        self.namespace.kubectl("annotate", "gitrepository", "flux-system", "--overwrite", request)

    def green(self, part: str, commit: str) -> None:
        def is_green(sync: Json) -> bool:
            return is_ready(sync) and dig(sync, "status.lastAppliedRevision") == f"main@sha1:{commit}"

        self.namespace.until(KUSTOMIZATION, part, f"is Ready at {commit}", is_green)

    def waiting(self, part: str, commit: str) -> None:
        def is_waiting(sync: Json) -> bool:
            healthy = condition(sync, "Healthy")
            return healthy.get("status") == "Unknown" and commit in healthy["message"]

        self.namespace.until(KUSTOMIZATION, part, f"checks health at {commit}", is_waiting)

    def rolling_out(self, part: str, commit: str) -> None:
        self.green(part, commit)

    def red(self, part: str, commit: str) -> None:
        def has_failed(sync: Json) -> bool:
            is_tried = dig(sync, "status.lastAttemptedRevision") == f"main@sha1:{commit}"
            return is_tried and condition(sync, "Ready").get("reason") == "HealthCheckFailed"

        self.namespace.until(KUSTOMIZATION, part, f"has failed at {commit}", has_failed)

    def syncs(self) -> object:
        """Changes whenever a sync had something to do."""
        events = self.namespace.all("events", "--field-selector=reason=Progressing")
        changes = [event for event in events if event["message"].endswith(("created", "configured", "deleted"))]
        return sum(event.get("count", 1) for event in changes)
