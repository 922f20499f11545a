"""Where things are."""

import os
from pathlib import Path

PODS = Path(__file__).resolve().parents[1]
REPOSITORY = PODS.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "corbel-pods"
# The state and the logs of the latest run.
RUN = CACHE / "run"
