from .runner import label
from .scenes import FIRST, SECOND, THIRD

WANTED = {
    "labels": {"example.com/tier": "gold", "gpu": True, "rack": 7},
    "annotations": {"note": 'any "text", $(here)'},
    "taints": ["gpu=yes:NoSchedule", {"key": "slow", "effect": "PreferNoSchedule"}],
}


def test_set_repeat_and_remove(ansible, cluster, real_module):
    cluster.add_nodes(2, pool="a")
    cluster.add_nodes(1, pool="b")
    theirs = {"key": "gpu", "effect": "NoExecute"}
    cluster.api.patch("nodes", FIRST, {"spec": {"taints": [theirs]}})
    before = cluster.node(FIRST)

    predicted = ansible.task(
        label(selector="pool=a", **WANTED), real_module=real_module, arguments=["--check", "--diff"]
    )
    assert cluster.writes() == []

    tasks = [label(selector="pool=a", **WANTED), label(name=[FIRST, SECOND], **WANTED)]
    first, again = ansible.tasks(*tasks, real_module=real_module, arguments=["--diff"]).results
    assert (first["changed"], first["changed_nodes"], again["changed"]) == (True, [FIRST, SECOND], False)
    assert (predicted["changed_nodes"], predicted["diff"]) == (first["changed_nodes"], first["diff"])
    assert first["diff"][0]["after"]["taints"] == ["gpu:NoExecute", "gpu=yes:NoSchedule", "slow:PreferNoSchedule"]
    assert cluster.writes() == ["patch nodes"] * 2
    assert cluster.labelled("example.com/tier=gold,gpu=true,rack=7") == [FIRST, SECOND]
    assert cluster.node(SECOND)["metadata"]["annotations"]["note"] == WANTED["annotations"]["note"]

    removal = label(name=FIRST, state="absent", **WANTED)
    assert [each["changed"] for each in ansible.tasks(removal, removal, real_module=real_module).results] == [
        True,
        False,
    ]
    after = cluster.node(FIRST)
    assert after["spec"] == before["spec"]
    assert all(after["metadata"][section] == before["metadata"][section] for section in ("labels", "annotations"))


def test_bad_input_changes_nothing(ansible, cluster):
    cluster.add_nodes(2)
    cluster.add_nodes(1, tier="silver")
    everywhere = [FIRST, SECOND, THIRD]
    cases = {
        "labels: 'bad key' is not a valid key": label(name=FIRST, labels={"fine": "x", "bad key": "x"}),
        "labels: tier: 'a/b' is not a valid value": label(name=FIRST, labels={"tier": "a/b"}),
        "Put it in quotes": label(name=FIRST, labels={"version": 1.30}),
        "Did you mean 'NoSchedule'?": label(name=FIRST, labels="a=b", taints=["a:NoShedule"]),
        "'a' needs an effect": label(name=FIRST, taints=["a=b"]),
        "has no Node node-1. Did you mean 'node-01'?": label(name=[FIRST, "node-1"], labels="a=b"),
        "node-03 already has the label tier=silver": label(name=everywhere, labels="tier=gold", overwrite=False),
        "selector: it is empty": label(selector="", labels="a=b"),
        "mutually exclusive": label(name=FIRST, selector="a", labels="a=b"),
    }

    results = ansible.tasks(*cases.values()).results

    assert [result["status"] for result in results] == ["failed"] * len(cases)
    for expected, result in zip(cases, results):
        assert expected in result["msg"]
    assert cluster.writes() == []


def test_a_selector_that_matches_nothing_says_so(ansible):
    run = ansible.tasks(label(selector="pool=none", labels="a=b"))

    assert (run.result["status"], run.result["changed"]) == ("ok", False)
    assert "No Node matches" in run.text


def test_an_edit_made_between_our_read_and_our_write_is_kept(ansible, cluster, proxy):
    cluster.add_nodes(1)
    theirs = [{"key": "theirs", "effect": "NoSchedule"}]

    def interfere(method, path):
        if method == "PATCH" and "taints" not in cluster.node(FIRST)["spec"]:
            cluster.api.patch("nodes", FIRST, {"spec": {"taints": theirs}})

    proxy.fault = interfere

    assert ansible.task(label(name=FIRST, taints=["ours:NoSchedule"], **proxy.options))["changed"]
    assert [taint["key"] for taint in cluster.node(FIRST)["spec"]["taints"]] == ["theirs", "ours"]


def test_a_change_whose_reply_was_lost_is_still_reported(ansible, cluster, proxy):
    cluster.add_nodes(1)
    proxy.fail_first(lambda method, path: method == "PATCH", "drop")

    assert ansible.task(label(name=FIRST, labels="a=b", **proxy.options))["changed_nodes"] == [FIRST]
    assert cluster.labelled("a=b") == [FIRST]
