"""The last release, from the repository's history."""

import tempfile
from pathlib import Path

from harness.paths import CACHE, REPOSITORY
from harness.shell import run

COMMIT = "7d8faeb"


def source() -> Path:
    folder = CACHE / COMMIT
    if not folder.exists():
        partial = Path(tempfile.mkdtemp(dir=CACHE))
        with tempfile.NamedTemporaryFile() as archive:
            run("git", "-C", REPOSITORY, "archive", f"--output={archive.name}", COMMIT)
            run("tar", "--extract", f"--file={archive.name}", f"--directory={partial}")
        partial.rename(folder)
    return folder
