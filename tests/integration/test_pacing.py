"""When a roll pauses, and in which order it goes."""

import shutil
import zoneinfo
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.sandbox.waiting import wait_until

from .scenes import FIRST, LOG, SECOND, lease, marked, record


def window(cluster, opens, closes):
    now = datetime.fromtimestamp(cluster.now(), zoneinfo.ZoneInfo("Asia/Kolkata"))
    return f"{now + opens:%a %H:%M}-{now + closes:%H:%M} Asia/Kolkata"


@pytest.mark.simulated
def test_a_nightly_job_keeps_the_cluster_evergreen(ansible, cluster):
    oldest_first = []
    for name in ("b", "a"):
        # Kubernetes keeps creation times to the second.
        second = int(cluster.now())
        wait_until(lambda second=second: int(cluster.now()) > second, "the next second")
        oldest_first.append(cluster.add_node(name))
    hour = timedelta(hours=1)
    nightly = {"exec": LOG, "max_nodes": 1, "oldest_first": True, "maintenance_window": window(cluster, -hour, hour)}

    by_day = ansible.roll(**{**nightly, "maintenance_window": window(cluster, hour, 2 * hour)})
    assert (by_day.status, cluster.writes(), "outside the maintenance window" in by_day.text) == (0, [], True)

    for count, status in ((1, "paused"), (2, "finished"), (3, "paused")):
        assert (ansible.roll(**nightly).status, ansible.lines()) == (0, (oldest_first * 2)[:count])
        assert (record(cluster)["status"], marked(cluster), lease(cluster).get("holderIdentity")) == (status, [], None)


def test_no_node_starts_once_the_window_has_closed(ansible, cluster):
    cluster.add_nodes(2)
    # The zone's file is read anew for each batch, so the first node's exec can move the clock on by twelve hours.
    source = next(path for path in map(Path, zoneinfo.TZPATH) if path.is_dir())
    (ansible.folder / "zones").mkdir()
    shutil.copy(source / "Asia/Kolkata", ansible.folder / "zones/Here")
    hour = timedelta(hours=1)

    run = ansible.roll(
        exec=f"{LOG}; cp {source}/America/Chicago zones/Here",
        maintenance_window=window(cluster, -hour, hour).replace("Asia/Kolkata", "Here"),
        environment={"PYTHONTZPATH": str(ansible.folder / "zones")},
    )

    assert (run.status, ansible.lines(), record(cluster)["status"], marked(cluster)) == (0, [FIRST], "paused", [])


@pytest.mark.simulated
@pytest.mark.parametrize(("approval", "done"), [("each", [1, 3, 4]), ("first", [1, 4])])
def test_the_next_run_is_the_approval_and_the_ramp_goes_on(ansible, cluster, approval, done):
    nodes = cluster.add_nodes(4)

    for count in done:
        run = ansible.roll(batch="1,2", approval=approval)
        assert (run.status, cluster.labelled("noderoll/done"), marked(cluster)) == (0, nodes[:count], [])
        assert ("waits for approval" in run.text) == (count < 4) == (record(cluster)["status"] == "paused")


def test_one_kubectl_command_pauses_a_roll_even_between_batches(ansible, cluster):
    nodes = cluster.add_nodes(2)
    run = ansible.start_roll(exec=LOG, batch_pause="1h")
    run.wait_for("Waiting 1h between batches")

    assert ansible.start(*run.command_after("To pause it from outside:")).wait().status == 0

    assert (run.wait().status, ansible.lines(), record(cluster)["status"], marked(cluster)) == (
        0,
        [FIRST],
        "paused",
        [],
    )
    cluster.forget_requests()
    still_paused = ansible.roll(exec=LOG)
    assert (still_paused.status, cluster.writes()) == (0, [])
    assert ansible.start(*still_paused.command_after("To lift that:")).wait().status == 0
    assert (ansible.roll(exec=LOG).status, ansible.lines()) == (0, nodes)


@pytest.mark.simulated
def test_the_gate_follows_the_pause_between_batches_and_the_last_has_no_pause(ansible, cluster):
    cluster.add_nodes(2)
    ansible.write("check.yml", [{"ansible.builtin.debug": {"msg": "Checked"}}])

    run = ansible.roll(exec=LOG, batch_pause=3, health_tasks="check.yml")

    assert (run.status, ansible.lines()) == (0, [FIRST, SECOND])
    assert run.output.partition("between batches")[2].count("Checked") == 2
    assert "between batches" not in run.output.partition(f"Draining {SECOND}")[2]
