"""One roll, with a cluster, settings and faults that its seed decides."""

import json
import math
import random
from dataclasses import replace
from types import SimpleNamespace

from tests.integration.scenes import CONTROL_PLANE, EXCLUDED, SHIELDS, marked
from tests.sandbox import manifests

from .playbook import ENDED, FAILED, OK, OUTCOME, UNREACHABLE, Command
from .promises import DONE, Promises, is_cordoned, mark_of, require
from .providers import PROVIDERS
from .world import World

PREFIX = "rolling_node_update_"
# These strike at a write.
AT_A_WRITE = (
    "kill before",
    "kill after",
    "lost reply",
    "outage",
    "uncordon in an outage",
    "second run",
    "abort",
    "sleep",
    "cordon",
    "uncordon",
    "re-create",
)
# These are what a remediation does.
IN_A_REMEDIATION = (
    "fails",
    "asks for a retry",
    "kills the kubelet",
    "loses its host",
    "cordons again",
    "deletes the Node and fails",
    "registers again and is killed",
    "sleeps",
    "sees a peer uncordoned",
)
FAULTS = (*AT_A_WRITE, *IN_A_REMEDIATION, "uncordon in a drain", "task timeout", "other lock")
_EXIT_CODES = {"success": 0, "fail_return": 10, "fail_hold": 11, "retry_return": 20, "retry_hold": 21}
_LOCK_SECONDS, _MOST_RUNS = 60, 8
_AFTERMATH_SECONDS = 15  # In which a provider acts on what the roll has left.


class RandomRoll(World):
    def __init__(self, seed, faults=FAULTS, providers=tuple(PROVIDERS)):
        super().__init__(seed, pod_delay=1, renew_seconds=5)
        self._kinds = faults
        self._providers = providers
        self._pick_for_group = random.Random(f"group {seed}").choice  # So that a new provider changes no other roll.
        self._writes = self._remediations = 0
        self._at_write, self._in_remediation = {}, {}
        self._at_work, self._cordoned, self._reborn, self._sleepers = set(), set(), set(), []
        self._commands = []
        self._uncordons_in_a_drain = False
        self._reads_until_outage = math.inf
        self.struck = []

    def play(self):
        """Raise Broken if a promise is."""
        with self.running():
            self.promises = Promises(self, self._limits)
            faults = self.random.choices(self._kinds, k=self.random.choice([1, 1, 2, 2, 3]))
            self._build(has_two_locks="other lock" in faults)
            self._plan_faults(faults)
            before = self._others_shields()
            for _ in range(2):
                for command in self._commands:
                    if not self._is_finished(command):
                        self.launch(replace(command, machine=self.random.choice(["here", "here", "there"])))
                self._wait_for_all()
            self._at_write, self._in_remediation, self._uncordons_in_a_drain = {}, {}, False
            self._reads_until_outage = math.inf
            self._finish()
            self._inspect(before)

    # The cluster and the settings

    def _build(self, has_two_locks):
        pick, cluster = self.random.choice, self.cluster
        self._surge = pick([None] * 5 + ["replace", "borrow"]) if not has_two_locks else None
        masters, workers = pick([0, 0, 0, 2] if not self._surge else [0]), pick([3, 3, 3, 4])
        if self._surge:
            provider = self._pick_for_group(self._providers)
            self.note(f"The provider: {provider}")
            self._group = PROVIDERS[provider](self, workers, self._pick_for_group, self._on_provider_write)
            self._group_settings = self._group.settings
            if self._surge == "replace":
                self._group.publish()
        else:
            cluster.add_nodes(masters, **CONTROL_PLANE)
            cluster.add_nodes(workers)
        self._nodes = list(cluster.nodes())
        theirs = {"labels": {EXCLUDED: ""}, "annotations": {SHIELDS[0]: "false"}}
        taints = [{"key": "gpu", "effect": "PreferNoSchedule"}]
        cluster.api.patch("nodes", pick(self._nodes), {"metadata": theirs, "spec": {"taints": taints}})
        settings = self._settings(workers)
        self._deploy(has_room=settings.get("waiting_nodes") != "cordon")
        inventory = dict.fromkeys(self._nodes)
        if has_two_locks:
            halves = {"default": self._nodes[::2], "other": self._nodes[1::2]}
            self._commands = [
                Command(variables={**settings, "lock_name": lock, "roll_id": lock, "target": ",".join(nodes)})
                for lock, nodes in halves.items()
            ]
        elif pick([True, False, False]):
            serial = [1] * masters + [int(str(settings.pop("batch")).split(",")[-1])]
            settings.pop("sliding")
            variables = {PREFIX + name.removeprefix(PREFIX): value for name, value in settings.items()}
            self._commands = [Command(inventory=inventory, play={"serial": serial, "vars": variables})]
        else:
            self._commands = [Command(variables=settings, inventory=pick([inventory, {}]))]
        for command in self._commands:
            command.forks = pick([1, 5, 5])
            self.note(f"The command: {command}")

    def _deploy(self, has_room):
        pick, cluster = self.random.choice, self.cluster
        cluster.deploy(manifests.deployment("web", pick([2, 2, 3])))
        if has_room and pick([True, False, False, False]):  # Its pods take turns, so a drain takes a while.
            cluster.deploy(manifests.deployment("queue", 8))
            cluster.protect("queue", maxUnavailable=1)
        if pick([True, False]):
            cluster.deploy(manifests.daemon_set("agent"))
        if pick([True, False]):
            cluster.deploy(manifests.stateful_set("db", 2, **pick([{}, {"affinity": manifests.apart("db")}])))
            cluster.protect("db", maxUnavailable=1)

    def _settings(self, workers):
        pick = self.random.choice
        work = pick([{"exec": "work"}] * 2 + [{"remediation": "work"}, {"remediation": "work", "exec": "more"}])
        settings = {
            **work,
            "roll_id": "r",
            "batch": pick([1, 2, 2, "1,2", min(3, workers - 1)]),
            "sliding": pick([True, False]),
            "max_fail": pick([0, 0, 1, 2]),
            "health_timeout": 60,
            "drain_timeout": 40,
        }
        options = {
            "max_unavailable": [1, 2],
            "waiting_nodes": ["leave", "cordon"] if not self._surge else ["leave"],
            "on_failure": ["fail_return", "retry_hold"],
            "max_nodes": [2, 3],
            "approval": ["first", "each"],
            "batch_pause": [5],
            "load_balancer_delay": [5],
            f"{PREFIX}api_host": ["bastion"],
            **{hook: [hook] for hook in ("before_drain", "after_return", "on_node_failure", "health_tasks")},
        }
        settings.update({name: pick(values) for name, values in options.items() if self.random.random() < 0.2})
        if f"{PREFIX}api_host" in settings:
            settings[f"{PREFIX}lock_duration"] = _LOCK_SECONDS
        if self._surge:
            settings["surge"] = pick([0, 1, 2] if self._surge == "replace" else [1, 2])
        if self._surge == "replace":
            settings["remediation"] = f"{settings.get('remediation', '')},replace".lstrip(",")
        return settings

    def _limits(self, run):
        settings = _settings_of(run.command)
        sizes = run.command.play["serial"] if run.command.play else str(settings.get("batch", 1)).split(",")
        return SimpleNamespace(
            lock=settings.get("lock_name", "default"),
            batch=max(map(int, sizes)) if run.command.playbook == "roll_nodes" else math.inf,
            max_unavailable=settings.get("max_unavailable", math.inf),
            max_fail=settings.get("max_fail", math.inf),
        )

    # Faults

    def _plan_faults(self, faults):
        for fault in faults:
            if fault in AT_A_WRITE:
                self._at_write[self.random.randint(1, 9 * len(self._nodes))] = fault
            elif fault in IN_A_REMEDIATION:
                self._in_remediation[self.random.randint(1, len(self._nodes))] = fault
            elif fault == "task timeout":
                self._commands[0].task_timeout = 1
            self._uncordons_in_a_drain |= fault == "uncordon in a drain"
            if fault in ("task timeout", "other lock"):
                self.struck.append(fault)

    def before_read(self, url):
        self._reads_until_outage -= 1
        if not self._reads_until_outage:
            self.note(f"The outage begins, at {url}")
            self.cluster.down_until = self.clock.now + 20
            self.clock.after(5, self._meddle, "uncordon")

    def before_write(self, run, method, url, body):
        if "/events" not in url and self._at_write.get(self._writes + 1) == "kill before":
            self._strike(self._at_write.pop(self._writes + 1), run)

    def after_write(self, run, method, url, body):
        super().after_write(run, method, url, body)
        if self._uncordons_in_a_drain and "/eviction" in url:
            self._uncordons_in_a_drain = False
            self._strike("uncordon", run)
        return "/events" not in url and self._count_write(run) == "lost reply"

    def _on_provider_write(self, action):
        self.note(action)
        self._count_write(self.clock.process.run)

    def _count_write(self, run):
        self._writes += 1
        if fault := self._at_write.pop(self._writes, None):
            self._strike(fault, run)
        return fault

    def on_failed_step(self, run, step, result):
        require(not result.get("timedout"), 5, f"Ansible's task timeout cut the step {step} off")

    def _strike(self, fault, run):
        self.note(f"FAULT: {fault}")
        self.struck.append(fault)
        if fault in ("kill before", "kill after"):
            run.kill()
        elif fault == "outage":
            self.cluster.down_until = self.clock.now + self.random.choice([3, 20, 100])
        elif fault == "uncordon in an outage":
            self._reads_until_outage = self.random.randint(1, 8)
        elif fault == "second run":
            self._launch_rival(run, aborts=False)
        elif fault == "abort":
            self._launch_rival(run, aborts=True)
        elif fault == "sleep":
            self._put_to_sleep(run)
        elif fault != "lost reply":
            self.clock.after(self.random.choice([0, 0.5, 2]), self._meddle, fault)

    def _launch_rival(self, run, aborts, may_take_over=True):
        """To take over from a live run is the operator's risk where it is in mid-remediation, so that is not done."""
        command = replace(run.command, machine="elsewhere")
        if aborts:
            lock = self._limits(run).lock
            command = Command("roll_abort", {"lock_name": lock, "health_timeout": 60}, machine="elsewhere")
            if may_take_over and self.random.choice([True, False]):
                command.variables["take_over"] = True
        return self.launch(command)

    def _put_to_sleep(self, run):
        def wake():
            if rival.status is None:
                self.clock.after(5, wake)
                return
            self.note(f"run {run.number} wakes")
            self.promises.stir()
            run.process.resume()

        def replace_it():
            nonlocal rival
            rival = self._launch_rival(run, self.random.choice([True, False]), may_take_over=False)
            wake()

        rival = None
        run.process.suspend()
        self.clock.after(_LOCK_SECONDS + 10, replace_it)

    def _meddle(self, fault):
        nodes = self.cluster.nodes()
        ours = [name for name, node in nodes.items() if is_cordoned(node)]
        name = self.random.choice((ours if fault != "cordon" else []) or list(nodes))
        self.note(f"A person: {fault} {name}")
        self.promises.stir()
        if fault == "re-create":
            self._register_again(name)
        else:
            self.cluster.cordon(name, fault == "cordon")
            self._cordoned.add(name)

    def _register_again(self, name):
        if self.cluster.node(name)["metadata"].get("finalizers"):  # To delete such a Node ends its machine.
            return
        self._reborn.add(name)
        self.cluster.register_again(name)

    # Remediations

    def remediate(self, run, tasks, host, node):
        outcome = self._work_on(run, node)
        if outcome in _EXIT_CODES:
            run.hostvars[host][OUTCOME] = outcome
            return OK
        return outcome

    def execute(self, run, command, environment):
        if command == "more":
            self.clock.sleep(1)
            self.promises.end_remediation(environment["KUBE_NODE_NAME"])
            return 0
        return _EXIT_CODES.get(self._work_on(run, environment["KUBE_NODE_NAME"]), 1)

    def call_hook(self, run, tasks, host, about):
        self.clock.sleep(0.5)
        return OK

    def _work_on(self, run, name):
        self.note(f"run {run.number} remediates {name}")
        self.promises.begin_remediation(run, name)
        self._remediations += 1
        fault = self._in_remediation.pop(self._remediations, None)
        self.clock.sleep(self.random.choice([2, 3, 12]))
        outcome = self._misbehave(fault, run, name) if fault and name in self.cluster.nodes() else "success"
        self.clock.sleep(2)
        self.promises.end_remediation(name)
        return outcome

    def _misbehave(self, fault, run, name):
        self.note(f"FAULT: the remediation of {name} {fault}")
        self.struck.append(fault)
        self.promises.stir()
        cluster, pick = self.cluster, self.random.choice
        if fault == "kills the kubelet":
            cluster.kubelets.kill(name)
        elif fault == "cordons again":
            cluster.cordon(name, False)
            cluster.cordon(name)
            self._cordoned.add(name)
            self.promises.note_second_cordon(run, name)
        elif fault == "deletes the Node and fails" and not self._surge:
            cluster.api.delete("nodes", name)
            self.clock.after(3, self._note_failing, run, name)
            return FAILED
        elif fault == "registers again and is killed":
            self._register_again(name)
            run.kill()
        elif fault == "sleeps":
            self._put_to_sleep(run)
        elif fault == "sees a peer uncordoned":
            for peer in (each for each in cluster.cordoned() if each != name):
                cluster.cordon(peer, False)
        endings = {
            "fails": [FAILED, "fail_return"],
            "asks for a retry": ["retry_return", "retry_hold"],
            "loses its host": [UNREACHABLE, ENDED],
        }
        return pick(endings.get(fault, ["success"]))

    def _note_failing(self, run, name):
        """Only what a run has lived to store can count in the next."""
        if name in self._record(run.command).get("troubled", ()) and self._limits(run).lock == "default":
            self.promises.gone_failing[name] = run

    # Once the faults have stopped

    def _wait_for_all(self):
        while running := [run for run in self.runs if run.status is None]:
            running[0].wait()

    def _record(self, command):
        lock = _settings_of(command).get("lock_name", "default")
        stored = self.cluster.server.objects["configmaps"].get(("kube-system", f"noderoll-{lock}"))
        return json.loads(stored["data"]["record"]) if stored else {}

    def _is_finished(self, command):
        return self._record(command).get("status") == "finished"

    def _is_closed(self, command):
        """An abort after the last node leaves the same command nothing to do."""
        return self._record(command).get("status") in ("finished", "aborted")

    def _finish(self):
        """The operator mends what they broke, and runs each command until its roll is finished."""
        self.note("The faults have stopped.")
        self.clock.sleep(max(self.cluster.down_until - self.clock.now, 0) + _LOCK_SECONDS + 5)
        self.promises.gone_failing.clear()
        self.promises.stir()
        for name, node in self.cluster.nodes().items():
            if not self._surge or any(each.node == name for each in self._group.live):
                self.cluster.kubelets.start(name)
            if name in self._cordoned and node["metadata"].get("managedFields", [{}])[0].get("manager") == "kubectl":
                self.cluster.cordon(name, False)
        # Where remediations have deleted the others, no budget would let the rest drain, or one batch would be all.
        if len(self.cluster.nodes()) <= max((self._commands[0].play or {}).get("serial", [1])):
            self.cluster.add_node("node-new")
        more = {f"{PREFIX}retry_failed": True, f"{PREFIX}accept_damage": True}
        left = [replace(each, variables={**each.variables, **more}, task_timeout=0) for each in self._commands]
        for _ in range(_MOST_RUNS):
            left = [each for each in left if self.launch(each).wait().status or not self._is_closed(each)]
        require(not left, 3, "the roll does not finish")

    def _others_shields(self):
        return {
            name: {
                key: {**node["metadata"]["labels"], **node["metadata"]["annotations"]}.get(key)
                for key in (EXCLUDED, *SHIELDS)
            }
            for name, node in self.cluster.nodes().items()
        }

    def _inspect(self, before):
        nodes, after = self.cluster.nodes(), self._others_shields()
        for name, node in nodes.items():
            require(not mark_of(node) and not is_cordoned(node), 3, f"{name} is left out of service")
            require(name not in self.promises.cut_off, 3, f"the remediation of {name} was cut off, and never ran again")
            if name in before and name not in self._reborn:
                require(after[name] == before[name], 4, f"{name} did not get its earlier values back")
                require(DONE in node["metadata"]["labels"], 3, f"{name} was never rolled")
        require(
            set(marked(self.cluster)) <= {name for name in before if any(map(str, before[name].values()))},
            4,
            "marks are left",
        )
        if self._surge:
            self._inspect_group()

    def _inspect_group(self):
        group = self._group
        self.clock.sleep(_AFTERMATH_SECONDS)
        require(not group.fouls, 1, group.fouls)
        expected = self._group_settings
        if any(map(_could_not_even_the_zones, self.runs)):
            sizes, _suspended, tags = expected
            expected = sizes, ["AZRebalance"], tags
        require(group.settings == expected, 4, "the group is not as it was")
        if self._surge == "replace" and all(run.command.playbook != "roll_abort" for run in self.runs):
            done = self._record(self._commands[0])["done"]
            replaced = sum(each in group.terminated for each in group.originals)
            require(done == replaced, 3, f"{replaced} nodes were replaced, and the record counts {done}")


def _could_not_even_the_zones(run):
    """An abort launches nothing, and a pod may be tied to the machine that a roll would move."""
    has_a_reason = run.command.playbook == "roll_abort" or "so one moves" in run.text
    return has_a_reason and "keeps AZRebalance suspended" in run.text


def _settings_of(command):
    given = {**(command.play or {}).get("vars", {}), **command.variables}
    return {name.removeprefix(PREFIX): value for name, value in given.items()}
