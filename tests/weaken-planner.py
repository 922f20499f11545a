#!/usr/bin/env python3
"""Shows that the planner's model test can fail: removes one safeguard at a time, and expects a broken promise.

The planner's files are edited for one build and then put back. Each edit is switched on by a variable.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLANNER = ROOT / "crates/plan/src/native"
TEST = "no_data_lost_exactly_once_only_what_is_ours_and_deletion_finishes"

# The safeguard, its file, its expression, and what stands there without it.
SAFEGUARDS = [
    ("hold a dropped stateful resource", "converge.rs", "self.holds.verdict_on(child)", "None"),
    ("prune only after a whole pass", "converge.rs", "self.is_complete && self.report.actions.is_empty()", "true"),
    ("replace nothing while data is held", "converge.rs", "self.holds.blocking(desired)", "None"),
    ("see a terminating namespace afresh", "converge.rs", "child.object.is_deleting() && child.is_guarded()", "false"),
    ("honour Orphan", "teardown.rs", "claim.orphans()", "false"),
    ("release what is held", "retention/fates.rs", "child.was_held(claim)", "false"),
    ("release when the CRD goes", "teardown.rs", "is_kind_being_deleted(claim, children)?", "false"),
    ("release what the data needs", "retention/fates.rs", "follows(other)", "false"),
    ("delete in order", "teardown.rs", "dependents.0.get(child.id.name.as_str())", "None"),
    ("look for children that no cache shows", "teardown.rs", "children.confirm_absent(claim, |_| false)", "Ok(())"),
    ("search for children that no status lists", "children.rs", "search_for_unlisted(claim, &recorded)", "Ok(())"),
    ("leave strangers alone", "children.rs", "is_ours(claim, address, object)", "true"),
    ("guard managed resources", "body.rs", "profile.kit.is_some()", "false"),
    ("guard what is adopted", "body.rs", "!child.has_finalizer(keys::COMPOSED_FINALIZER)", "false"),
    ("give children a second owner", "body.rs", "vec![controller, reference(anchor)]", "vec![controller]"),
    ("derive names from no UID", "claim.rs", "self.pass.installation", "self.pass.claim.uid()"),
    ("retain by default", "teardown.rs", "claim.keeps_nothing()", "true"),
    ("wait for the retention to end", "retention/expiry.rs", "until > now", "false"),
    ("restore the copy", "retention/arrival.rs", "item.copy.clone().filter(|_| !wants_other_data)", "None"),
    (
        "make no second store",
        "converge.rs",
        "returning::refuse_a_second_store(claim, children, &state.resources)",
        "Ok(())",
    ),
    ("legacy: hold a dropped stateful resource", "../legacy/prune.rs", "self.is_held(subject)", "false"),
    ("legacy: prune only after a whole pass", "../legacy/prune.rs", "is_whole && is_written", "true"),
    ("legacy: leave strangers alone", "../legacy/converge.rs", "current.is_anothers(self.subject.object)", "false"),
    ("legacy: replace nothing while data is held", "../legacy/converge.rs", "dropped.is_held(subject)", "false"),
    (
        "legacy: release when the CRD goes",
        "../legacy/teardown.rs",
        "safeguards::is_crd_being_deleted(subject.facts, subject.crd_name)?",
        "false",
    ),
]


def build():
    """Returns the test binary. Building the whole workspace reuses its dependencies."""
    sources = {file: (PLANNER / file).read_text() for _, file, _, _ in SAFEGUARDS}
    try:
        for name, file, expression, without in SAFEGUARDS:
            text = (PLANNER / file).read_text()
            if text.count(expression) != 1:
                sys.exit(f"{file} does not have `{expression}` exactly once")
            is_off = f'std::env::var("WITHOUT").is_ok_and(|name| name == "{name}")'
            switch = f"(if {is_off} {{ {without} }} else {{ {expression} }})"
            (PLANNER / file).write_text(text.replace(expression, switch))
        command = "cargo test --locked --workspace --lib --no-run --message-format=json"
        output = subprocess.run(command.split(), cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    finally:
        for file, text in sources.items():
            (PLANNER / file).write_text(text)
    built = (json.loads(line).get("executable") or "" for line in output.splitlines())
    return next(path for path in built if "corbel_sim" in path)


def breach(binary, without):
    """What the model finds without this safeguard, if anything."""
    env = {**os.environ, "WITHOUT": without, "PROPTEST_MAX_SHRINK_ITERS": "0", "RUST_BACKTRACE": "0"}
    ran = subprocess.run([binary, TEST], env=env, capture_output=True, text=True, check=False)
    if ran.returncode == 0:
        return None
    found = re.search(r'Reason\("((?:[^"\\]|\\.){0,90})', ran.stdout)
    return found[1] if found else sys.exit(ran.stdout + ran.stderr)


def main():
    binary = build()
    if found := breach(binary, "nothing"):
        sys.exit(f"the model fails with every safeguard in place: {found}")
    missed = 0
    for name, *_ in SAFEGUARDS:
        found = breach(binary, name)
        print(f"{name}: {found or 'NOT CAUGHT'}", flush=True)
        missed += not found
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
