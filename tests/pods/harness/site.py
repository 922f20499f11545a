"""What the command has prepared, as the tests see it."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from harness.paths import RUN

FILE = RUN / "site.json"


@dataclass(frozen=True)
class Site:
    corbel: str
    image: str
    shop_image: str
    # This machine, as pods reach it.
    host_address: str
    is_own_node: bool
    enforces_network_policies: bool
    # The last release's image, and each peer's manifest or folder. One that is empty skips its tests.
    previous_image: str
    argocd: str
    flux: str
    crossplane: str

    def save(self) -> None:
        FILE.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls) -> Self:
        return cls(**json.loads(FILE.read_text()))
