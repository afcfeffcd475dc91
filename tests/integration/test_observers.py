"""Chat through the real Apprise, and metrics to the real Pushgateway or to a file."""

import json
import re
import threading
from pathlib import Path

import pytest

from ansible_collections.noderoll.core.plugins.plugin_utils._observers.metrics import measure
from ansible_collections.noderoll.core.plugins.plugin_utils._observers.observer import Standing
from tests.conda import ROOT
from tests.monitoring.servers import CHAT_SECRETS, Alertmanager, Prometheus, Pushgateway, promtool, read_metrics
from tests.sandbox.waiting import wait_until

from .scenes import FIRST, LOG, SECOND, block_with_budget, own_play, record
from .test_gates import start_to_the_gate

RULES = ROOT / "examples/monitoring/alert-rules.yml"
DAY = 24 * 60
ROLL = "The roll of the simulator"
FAIL_THE_SECOND = f"[ $KUBE_NODE_NAME != {SECOND} ] || [ -e mended ]"
SYSLOG_TO_A_FILE = """
import os, syslog
syslog.syslog = lambda level, line: print(line, file=open(os.environ["TEST_FOLDER"] + "/syslog", "a"), flush=True)
"""


@pytest.fixture
def textfile(ansible):
    return ansible.folder / "noderoll.prom"


@pytest.mark.simulated
def test_chat_hears_of_the_start_a_pause_a_failure_a_stop_and_the_finish_and_of_no_healthy_node(
    ansible, cluster, listener
):
    cluster.add_nodes(4)
    settings = {"exec": FAIL_THE_SECOND, "roll_id": "night", "notify_url": listener.notify_url}

    ansible.roll("--check", **settings)
    ansible.roll(**settings, max_nodes=1)
    ansible.roll(**settings)
    ansible.write("mended", "")
    ansible.roll(**settings, retry_failed=True)
    ansible.roll(**settings)

    assert [(each["title"].replace(ROLL, "It"), each["type"]) for each in listener.messages] == [
        ("It has started", "info"),
        ("It is paused", "warning"),
        ("It has started", "info"),
        (f"{SECOND} failed in the roll of the simulator", "failure"),
        ("It has stopped", "failure"),
        ("It has started", "info"),
        ("It is finished", "success"),
    ]
    started, paused, _, failed, stopped, _, finished = (each["message"] for each in listener.messages)
    assert "4 nodes to roll, of 4 selected" in started
    assert re.search(r"(?s)1 of 4 done.*max_nodes.*To continue: ansible-playbook", paused)
    for each in (failed, stopped):
        assert re.search(r"(?s)exec exited with status 1.*-e notify_url=\.\.\. .*-e retry_failed=true", each)
        assert "1 of 4 done" in each
    assert "4 of 4 done" in finished


@pytest.mark.simulated
def test_chat_hears_of_each_kind_of_refusal_which_leaves_the_running_rolls_metrics_alone(
    ansible, cluster, listener, textfile
):
    block_with_budget(cluster)
    settings = {"notify_url": listener.notify_url, "metrics_to": str(textfile)}

    ansible.roll(**settings, batch="many")
    assert 'noderoll_last_refusal_timestamp_seconds{server="unknown"' in textfile.read_text()
    ansible.roll(**settings)
    assert list(read_metrics(textfile.read_text())) == ["last_refusal_timestamp_seconds"]
    ansible.start_roll(metrics_to=str(textfile), on_blocked="try").wait_for("Draining")
    ansible.roll(**settings)

    assert listener.titles == ["A roll was refused", f"{ROLL} was refused", f"{ROLL} was refused"]
    for message, cause in zip(listener.messages, ("batch: 'many' is not a size", "has blockers", "take_over")):
        assert re.search(rf"(?s){cause}.*Once that is mended: ansible-playbook", message["message"])
    assert read_metrics(textfile.read_text())["status[running]"] == 1


@pytest.mark.simulated
def test_a_users_own_play_is_one_roll_to_its_observers(ansible, cluster, listener):
    nodes = cluster.add_nodes(3)

    run = ansible.play(own_play(1, exec=LOG, notify_url=[listener.notify_url]), *ansible.inventory(nodes))

    assert (run.status, listener.titles) == (0, [f"{ROLL} has started", f"{ROLL} is finished"])


@pytest.mark.simulated
def test_services_that_fail_cost_a_warning_each_and_bad_settings_are_refused(ansible, cluster, listener):
    nodes = cluster.add_nodes(2)
    listener.answer = lambda: 500
    for settings, cause in [
        ({"notify_url": f"slak://{CHAT_SECRETS[1]}"}, "Apprise does not take URL number 1, of the kind slak://"),
        ({"metrics_to": "/no/such/folder/roll.prom"}, "is not a file in a folder that can be written to"),
    ]:
        run = ansible.roll(**settings)
        assert (cause in run.last_failure, CHAT_SECRETS[1] in run.output, cluster.writes()) == (True, False, [])

    run = ansible.roll(exec=LOG, notify_url=listener.notify_url, metrics_to=listener.url)

    assert (run.status, ansible.lines()) == (0, nodes)
    assert run.output.count("[WARNING]: notify_url: a message to json:// was not delivered.") == 1
    assert run.output.count("[WARNING]: metrics_to: Cannot write to the Pushgateway") == 1


@pytest.mark.simulated
@pytest.mark.parametrize("target", ["pushgateway", "textfile"])
def test_metrics_follow_a_roll_and_the_last_success_outlives_a_failure(
    ansible, cluster, world, serve, textfile, target
):
    cluster.add_nodes(3)
    gateway = serve(Pushgateway) if target == "pushgateway" else None
    settings = {"metrics_to": gateway.url if gateway else str(textfile)}

    def metrics():
        return read_metrics(gateway.text() if gateway else textfile.read_text())

    ansible.roll(**settings)
    assert (metrics()["status[finished]"], "last_success_timestamp_seconds" in metrics()) == (1, False)  # A rehearsal.

    run, latch = start_to_the_gate(ansible, **settings, roll_id="good")
    world.clock.sleep(100)
    now = metrics()
    assert (now["status[running]"], now["status[finished]"], now["nodes[pending]"]) == (1, 0, 3)
    assert now["progress_timestamp_seconds"] + 99 < world.clock.now < now["heartbeat_timestamp_seconds"] + 21
    latch.open()
    run.wait()
    good = metrics()
    assert (good["nodes_done"], good["nodes[success]"], good["nodes_selected"], good["roll_info[good]"]) == (3, 3, 3, 1)
    assert good["phase_seconds[draining]"] < 100 < good["phase_seconds[remediating]"] < 110
    assert good["last_success_timestamp_seconds"] == pytest.approx(world.clock.now, abs=2, rel=0)

    ansible.roll(**settings, exec=FAIL_THE_SECOND, max_fail=1)
    bad = metrics()
    assert (bad["status[finished]"], bad["nodes_held"], bad["nodes[fail_hold]"], bad["nodes_done"]) == (1, 1, 1, 2)
    assert bad["last_success_timestamp_seconds"] == good["last_success_timestamp_seconds"]
    assert "roll_info[good]" not in bad
    if not gateway:
        promtool("check", "metrics", text=textfile.read_text())
        assert textfile.stat().st_mode & 0o777 == 0o644

    ansible.abort(**settings, release="all")
    assert (metrics()["nodes_held"], metrics()["nodes_done"]) == (0, 2)


def test_a_killed_run_is_told_from_a_running_one_and_its_silences_lapse(ansible, cluster, serve, listener, textfile):
    cluster.add_nodes(2)
    alertmanager = serve(Alertmanager)
    settings = {"alertmanager_url": alertmanager.url, "notify_url": listener.notify_url, "metrics_to": textfile.name}
    run, _latch = start_to_the_gate(ansible, **settings, rolling_node_update_lock_duration=3)

    def ends():
        return {each["id"]: each["endsAt"] for each in alertmanager.silences(states=("active", "expired"))}

    first = ends()
    wait_until(lambda: all(ends()[key] > end for key, end in first.items()), "the silences to be extended")
    assert (len(first), len(ends()), read_metrics(textfile.read_text())["status[running]"]) == (2, 2, 1)
    run.kill()

    wait_until(lambda: read_metrics(textfile.read_text())["status[interrupted]"], "the metrics to tell")
    wait_until(lambda: len(listener.titles) == 2, "the chat to hear")
    assert listener.titles[1].endswith("was interrupted")
    assert "To continue: ansible-playbook" in listener.messages[1]["message"]
    wait_until(lambda: not alertmanager.silenced(), "the silences to lapse", timeout=20)


def test_a_chat_service_that_hangs_holds_up_no_node_no_metric_and_not_the_exit(ansible, cluster, listener, textfile):
    nodes = cluster.add_nodes(2)
    is_over = threading.Event()
    listener.answer = lambda: is_over.wait() and 200

    try:
        run = ansible.roll(notify_url=f"{listener.notify_url}?rto=600", metrics_to=str(textfile))
        wait_until(lambda: listener.titles, "the first message")
        assert (run.status, cluster.labelled("noderoll/done"), len(listener.titles)) == (0, nodes, 1)
        assert read_metrics(textfile.read_text())["status[finished]"] == 1
        assert "notify_url: the run's end has not been delivered" in run.text
    finally:
        is_over.set()


@pytest.mark.parametrize("api_host", ["localhost", "bastion"])
def test_with_a_ca_and_passwords_all_is_reached_and_no_secret_shows(ansible, cluster, serve, listener, api_host):
    nodes = cluster.add_nodes(1)
    alertmanager, gateway = serve(Alertmanager, guarded=True), serve(Pushgateway, guarded=True)
    prometheus = serve(Prometheus, guarded=True, rules=[{"record": "all_is_well", "expr": "vector(1)"}])
    prometheus.await_values("all_is_well", [1])
    warm_start = Path(ansible.environment.get("PYTHONPATH", ""), "sitecustomize.py")  # This one takes its place.
    ansible.write("site/sitecustomize.py", (warm_start.read_text() if warm_start.exists() else "") + SYSLOG_TO_A_FILE)
    ansible.write("settings", f"It has {listener.notify_url} and {gateway.setting}")

    run = ansible.roll(
        *ansible.inventory([*nodes, "bastion"]),
        "-vvv",
        rolling_node_update_api_host=api_host,
        rolling_node_update_api_python=str(ansible.python),
        exec="cat settings; exit 11",
        report="report.json",
        alertmanager_url=alertmanager.setting,
        prometheus_url=prometheus.setting,
        health_queries="all_is_well",
        metrics_to=gateway.setting,
        notify_url=listener.notify_url,
        environment={"ANSIBLE_LOG_PATH": "ansible.log", "PYTHONPATH": str(ansible.folder / "site")},
    )

    assert (run.status, cluster.cordoned(), len(listener.titles)) == (2, [FIRST], 3)
    assert (alertmanager.silenced(), len(alertmanager.silences(states=["expired"]))) == ([], 2)
    assert read_metrics(gateway.text())["nodes_held"] == 1
    files = [(ansible.folder / name).read_text() for name in ("report.json", "report.html", "ansible.log")]
    files += ansible.lines("syslog")
    assert any("Invoked with" in line for line in ansible.lines("syslog")) == (api_host == "bastion")
    stored = [record(cluster), cluster.nodes(), cluster.api.list("events", "default"), listener.messages]
    everything = "".join([run.output, run.remote_commands, *files, json.dumps([run.results, stored]), gateway.text()])
    assert ("-e alertmanager_url=... " in everything, "It has " in files[0]) == (True, True)
    assert [each for each in ("s3cret", "@word", "cm9sbGVy", *CHAT_SECRETS) if each in everything] == []


@pytest.mark.usefixtures("serve")
def test_the_shipped_rules_fire_when_they_should_on_the_metrics_that_a_run_writes(tmp_path):
    def scene(minutes, firing, status="running", lives=False, moves=False, **standing):
        """The run wrote at time 0. One that `lives` goes on writing."""
        told = Standing(status, "c", "l", "r", speaks_for_the_roll=status != "refused", **standing)
        slopes = {"heartbeat_timestamp_seconds": lives, "progress_timestamp_seconds": moves}
        series = [
            {
                "series": f'noderoll_{gauge.name}{{server="c",{f"{gauge.label}={key!r}" if gauge.label else ""}}}',
                "values": f"{float(value)}+{240 if slopes.get(gauge.name) else 0}x{minutes // 4 + 1}",
            }
            for gauge in measure(told, 0)
            for key, value in gauge.values.items()
        ]
        samples = [{"labels": f'{{alertname="Noderoll{name}"}}', "value": 1} for name in firing]
        question = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{minutes}m"}
        return {"interval": "4m", "input_series": series, "promql_expr_test": [{**question, "exp_samples": samples}]}

    hours = [
        scene(180, [], lives=True, moves=True),
        scene(100, [], lives=True),
        scene(180, ["Stuck"], lives=True),
        scene(20, ["Killed"]),
        scene(20, ["Killed"], "interrupted"),
        scene(180, [], "paused"),
        scene(20, ["NodeHeld"], "stopped", held=["n1"]),
    ]
    days = [
        scene(29 * DAY, [], "finished", is_success=True),
        scene(31 * DAY, ["NotPatched"], "finished", is_success=True),
        scene(31 * DAY, ["NeverPatched"], "refused"),
    ]
    promtool("check", "rules", RULES)
    for interval, scenes in {"4m": hours, "12h": days}.items():
        file = tmp_path / "test.yml"
        file.write_text(json.dumps({"rule_files": [str(RULES)], "evaluation_interval": interval, "tests": scenes}))
        promtool("test", "rules", file)
