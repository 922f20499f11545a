"""Runs Corbel in real pods. See docs/contributing/pods.md."""

import os
import subprocess
import sys

from harness.paths import CACHE, PODS

venv = CACHE / "venv"
requirements, installed = PODS / "requirements.txt", venv / "requirements.txt"
if not installed.exists() or installed.read_text() != requirements.read_text():
    subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
    subprocess.run([venv / "bin" / "pip", "install", "--quiet", "--requirement", requirements], check=True)
    installed.write_text(requirements.read_text())

os.environ["PYTHONPATH"] = str(PODS)
python = str(venv / "bin" / "python")
os.execv(python, [python, "-m", "harness.command", *sys.argv[1:]])
