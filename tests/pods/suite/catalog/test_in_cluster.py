"""The composition postgresql-in-cluster."""

import time

import pytest
import yaml

from harness.cluster import Json, condition, dig, is_current, is_ready, name_of
from harness.paths import REPOSITORY
from harness.shell import Failed, until
from harness.team import DATABASE, Team, database, restarts


def server(team: Team) -> Json:
    [pod] = until("there is a server", lambda: team.pods_of("StatefulSet"))
    return pod


def until_the_server_fails(team: Team) -> None:
    until("the server has failed", lambda: any(map(restarts, team.pods_of("StatefulSet"))))
    team.until(DATABASE, "db", "is not Ready", lambda claim: is_current(claim) and not is_ready(claim))


def sizes(team: Team) -> dict[str, list[str]]:
    """What the volume claims ask for, by their phase."""
    found: dict[str, list[str]] = {}
    for volume in team.all("pvc"):
        found.setdefault(volume["status"]["phase"], []).append(volume["spec"]["resources"]["requests"]["storage"])
    return found


def as_superuser(team: Team, statement: str) -> None:
    team.kubectl("exec", name_of(server(team)), "--", "psql", "--username=postgres", "--command", statement, "app")


def dump(team: Team, job: str) -> None:
    """As the schedule would, but now."""
    [cron_job] = team.all("cronjobs")
    team.kubectl("create", "job", job, f"--from=cronjob/{name_of(cron_job)}")
    team.until("job", job, "is complete", lambda found: condition(found, "Complete"))


def test_a_dump_restores(team: Team) -> None:
    team.apply(database("db", "in-cluster"))
    team.write_row("db", "anvil")
    dump(team, "dump")
    login = team.log_in("db")
    team.psql(login, "DROP TABLE wares")

    pod = team.get("job", "dump")["spec"]["template"]["spec"]
    volumes = [volume for volume in pod["volumes"] if volume["name"] == "dumps"]
    mounts = {"volumeMounts": [{"name": "dumps", "mountPath": "/dumps"}]}
    team.start_pod("restore", mounts, volumes=volumes, securityContext=pod["securityContext"])
    team.client = "restore"
    team.log_in("db")
    team.run("sh", "-c", 'pg_restore --exit-on-error --dbname "$0" /dumps/*.dump', login["uri"])
    assert team.rows("db") == "anvil"


def test_a_deleted_namespaces_volume_comes_back_with_its_rows(team: Team) -> None:
    team.apply(database("db", "in-cluster"))
    team.write_row("db", "anvil")
    team.delete("namespace", team.namespace)
    team.gone("namespace", team.namespace)

    again = Team(team.site, team.namespace)
    again.create_namespace()
    again.apply(database("db", "in-cluster"))
    assert again.rows("db") == "anvil"


def test_it_is_ready_only_while_its_secret_logs_in(team: Team) -> None:
    team.apply(database("db", "in-cluster"))
    login = team.log_in("db")
    as_superuser(team, "ALTER ROLE app NOLOGIN")
    with pytest.raises(Failed, match="not permitted to log in"):
        team.psql(login, "SELECT 1")
    team.until(DATABASE, "db", "is not Ready", lambda claim: not is_ready(claim))
    as_superuser(team, "ALTER ROLE app LOGIN")
    assert team.psql(team.log_in("db"), "SELECT current_user") == "app"


def test_a_first_start_that_failed_heals(team: Team) -> None:
    team.apply(database("db", "in-cluster", settings={"work_mem": "lots"}))
    until_the_server_fails(team)
    team.set_parameters("db", settings={"work_mem": "8MB"})
    assert team.psql(team.log_in("db"), "SHOW work_mem") == "8MB"
    team.write_row("db", "anvil")


def test_a_corrected_setting_restarts_the_server(team: Team) -> None:
    team.apply(database("db", "in-cluster"))
    team.write_row("db", "anvil")
    team.set_parameters("db", settings={"work_mem": "lots"})
    until_the_server_fails(team)
    team.set_parameters("db", settings={"work_mem": "8MB"})
    assert team.psql(team.log_in("db"), "SHOW work_mem") == "8MB"
    assert team.rows("db") == "anvil"


def test_storage_can_be_raised_before_the_first_nightly_dump(team: Team) -> None:
    team.apply(database("db", "in-cluster"))
    team.ready(DATABASE, "db")
    team.set_parameters("db", storageGB=30)
    assert condition(team.until(DATABASE, "db", "has seen it", is_current), "Synced")["status"] == "True"
    assert sizes(team) == {"Bound": ["30Gi"], "Pending": ["20Gi"]}
    dump(team, "dump")
    until("the dumps' volume follows", lambda: sizes(team), lambda found: found == {"Bound": ["30Gi", "30Gi"]})
    # The claim waits until its volumes have grown, which kind's never do.
    if team.site.is_own_node:
        team.ready(DATABASE, "db")


def test_a_nightly_dump_that_failed_is_reported_until_one_succeeds(team: Team) -> None:
    # A copy whose schedule the claim can choose, and which gives up sooner.
    composition = yaml.safe_load((REPOSITORY / "compositions/postgresql/in-cluster.yaml").read_text())
    composition["metadata"] = {"name": "postgresql-scheduled"}
    [backup] = [found["template"]["spec"] for found in composition["spec"]["resources"] if found["name"] == "backup"]
    backup["schedule"] = "{{default (lookup claim.metadata.annotations 'schedule') '0 0 29 2 *'}}"
    backup["jobTemplate"]["spec"]["backoffLimit"] = 3
    team.apply(composition, database("db", "scheduled"))
    team.ready(DATABASE, "db")

    as_superuser(team, "CREATE TABLE unreadable ()")
    next_minute = int(time.time() / 60 + 1) % 60
    team.kubectl("annotate", DATABASE, "db", f"schedule={next_minute} * * * *")
    stalled = team.until(
        DATABASE, "db", "is Stalled", lambda claim: condition(claim, "Stalled").get("status") == "True"
    )
    assert "backup" in condition(stalled, "Stalled")["message"]

    as_superuser(team, "DROP TABLE unreadable")
    dump(team, "by-hand")
    team.ready(DATABASE, "db")


def test_connections_are_encrypted_and_verify_with_the_secrets_authority(team: Team) -> None:
    team.apply(database("db", "in-cluster"), database("other", "in-cluster"))
    login = team.log_in("db")
    is_encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert team.psql(login, is_encrypted) == "t"

    def connect(sslmode: str, authority: str) -> str:
        team.run("tee", "/tmp/ca.crt", stdin=authority)
        return team.psql({"uri": f"{login['uri']}&sslmode={sslmode}&sslrootcert=/tmp/ca.crt"}, is_encrypted)

    assert connect("verify-full", login["ca.crt"]) == "t"
    with pytest.raises(Failed, match="certificate verify failed"):
        connect("verify-full", team.log_in("other")["ca.crt"])
    with pytest.raises(Failed, match="no encryption"):
        connect("disable", login["ca.crt"])


def test_a_volume_claim_that_is_deleted_by_hand_is_replaced_with_its_rows(team: Team) -> None:
    team.apply(database("db", "in-cluster"))
    team.write_row("db", "anvil")
    [old] = [volume for volume in team.all("pvc") if volume["status"]["phase"] == "Bound"]
    team.delete("pvc", name_of(old))

    def is_replaced(new: Json) -> bool:
        return bool(dig(new, "status.phase") == "Bound" and new["metadata"]["uid"] != old["metadata"]["uid"])

    assert (
        team.until("pvc", name_of(old), "is replaced", is_replaced)["spec"]["volumeName"] == old["spec"]["volumeName"]
    )
    assert team.rows("db") == "anvil"
    pod = server(team)
    team.kubectl("delete", "pod", name_of(pod))
    team.ready("pod", name_of(pod))
    assert team.rows("db") == "anvil"
