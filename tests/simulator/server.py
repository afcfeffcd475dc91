"""An API server in memory. A stored object is never changed in place, so replies need no copy."""

import bisect
import functools
import itertools
import json
import queue
import re
import time
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.sandbox.api import is_ready

from .clock import Queue

LARGEST_CONFIG_MAP = 2**20
_REQUIREMENT = re.compile(r"\s*(!?)([^\s,=!(]+)\s*(?:(==?|!=|in\b|notin\b)\s*(\([^)]*\)|[^,]*))?,?")


class Refused(Exception):
    def __init__(self, code, message, cause=""):
        details = {"causes": [{"reason": cause, "message": message}]} if cause else {}
        self.code = code
        self.body = json.dumps({"kind": "Status", "code": code, "message": message, "details": details})


class Change(NamedTuple):
    version: int
    plural: str
    before: dict | None
    after: dict | None
    author: object  # The run that asked for it, if one did.


class Target(NamedTuple):
    plural: str
    namespace: str
    name: str
    subresource: str
    query: dict


@functools.lru_cache(4096)
def parse_url(url):
    parts = urlsplit(url)
    path = [unquote(each) for each in parts.path.strip("/").split("/")]
    path = path[2 if path[0] == "api" else 3 :] or [""]
    namespace = ""
    if path[0] == "namespaces" and len(path) > 2:
        namespace, path = path[1], path[2:]
    plural, name, subresource = [*path, "", ""][:3]
    return Target(plural, namespace, name, subresource, dict(parse_qsl(parts.query)))


@functools.lru_cache(4096)
def timestamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@functools.lru_cache(1024)
def _requirements(selector):
    return [
        (
            key,
            {each.strip() for each in values.strip("()").split(",")} if operator else None,
            bool(absent) or operator in ("!=", "notin"),
        )
        for absent, key, operator, values in _REQUIREMENT.findall(selector)
    ]


def _selects(target, item):
    if not item or target.namespace not in ("", item["metadata"].get("namespace")):
        return False
    for path, values, is_negated in _requirements(target.query.get("fieldSelector", "")):
        section, key = path.split(".")
        if (item.get(section, {}).get(key, "") in values) == is_negated:
            return False
    labels = item["metadata"].get("labels", {})
    return all(
        (key in labels and (values is None or labels[key] in values)) != is_negated
        for key, values, is_negated in _requirements(target.query.get("labelSelector", ""))
    )


def merged(item, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(item) if isinstance(item, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def covers(budget, pod):
    wanted = budget["spec"]["selector"]["matchLabels"].items()
    return (
        budget["metadata"]["namespace"] == pod["metadata"]["namespace"] and wanted <= pod["metadata"]["labels"].items()
    )


class Server:
    def __init__(self, clock):
        self.objects = defaultdict(dict)  # By plural, and then by namespace and name.
        self.listeners = defaultdict(list)  # By plural. Each hears of every Change.
        self.webhooks = []  # For evictions: each one's name, and what it is given the pod's name to.
        self._clock = clock
        self._history = defaultdict(list)
        self._version, self._author = 0, None
        self._uids = itertools.count(1)

    def handle(self, method, url, body=None, author=None):
        target = parse_url(url)
        if not target.plural:
            return self._discover(url.partition("?")[0].removeprefix("/apis").strip("/"))
        if method == "GET":
            return self._find(target) if target.name else self._list(target)
        self._author = author
        try:
            return getattr(self, f"_{method.lower()}")(target, body)
        finally:
            self._author = None

    def watch(self, url):
        target, inbox = parse_url(url), Queue(self._clock)
        history = self._history[target.plural]
        for change in history[bisect.bisect(history, (int(target.query["resourceVersion"]) + 1,)) :]:
            inbox.put(change)

        def listener(change):
            if _selects(target, change.after) or _selects(target, change.before):
                inbox.put(change)

        self.listeners[target.plural].append(listener)
        until = self._clock.now + int(target.query["timeoutSeconds"])
        try:
            while True:
                change = inbox.get(until - self._clock.now)
                if _selects(target, change.after):
                    yield {"type": "MODIFIED", "object": change.after}
                elif _selects(target, change.before):
                    gone = merged(change.before, {"metadata": {"resourceVersion": str(change.version)}})
                    yield {"type": "DELETED", "object": gone}
        except queue.Empty:
            return
        finally:
            self.listeners[target.plural].remove(listener)

    def all(self, plural):
        return list(self.objects[plural].values())

    def create(self, plural, item):
        metadata = {"uid": f"uid-{next(self._uids)}", "creationTimestamp": timestamp(int(self._clock.now))}
        status = {"phase": "Pending"} if plural == "pods" else {}
        return self._store(plural, None, merged({"spec": {}, "status": status}, merged(item, {"metadata": metadata})))

    def update(self, plural, item, patch):
        after = merged(item, patch)
        if item["metadata"].get("finalizers") and _is_finalized(after):
            self.remove(plural, item)
            return after
        return item if after == item else self._store(plural, item, after)

    def remove(self, plural, item):
        self._store(plural, item, None)

    def end_pod(self, pod):
        if "nodeName" not in pod["spec"]:
            self.remove("pods", pod)
        elif "deletionTimestamp" not in pod["metadata"]:
            grace = {"deletionTimestamp": timestamp(int(self._clock.now) + 30), "deletionGracePeriodSeconds": 30}
            self.update("pods", pod, {"metadata": grace})

    def _store(self, plural, before, after):
        if after and sum(map(len, after.get("data", {}).values())) > LARGEST_CONFIG_MAP:
            raise Refused(422, f"Too long: may not be more than {LARGEST_CONFIG_MAP} bytes")
        self._version += 1
        metadata = (after or before)["metadata"]
        key = metadata.get("namespace", ""), metadata["name"]
        if after:
            after = self.objects[plural][key] = {
                **after,
                "metadata": {**metadata, "resourceVersion": str(self._version)},
            }
        else:
            del self.objects[plural][key]
        change = Change(self._version, plural, before, after, self._author)
        self._history[plural].append(change)
        for listener in list(self.listeners[plural]):
            listener(change)
        return after

    def _discover(self, api_version):
        """Only custom resources."""
        specs = [each["spec"] for each in self.all("customresourcedefinitions")]
        kinds = [(f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["plural"]) for spec in specs]
        if api_version:
            return {"resources": [{"name": plural} for served, plural in kinds if served == api_version]}
        return {"groups": [{"versions": [{"groupVersion": served}]} for served, _plural in kinds]}

    def _find(self, target):
        if item := self.objects[target.plural].get((target.namespace, target.name)):
            return item
        raise Refused(404, f'{target.plural} "{target.name}" not found')

    def _list(self, target):
        items = [item for _key, item in sorted(self.objects[target.plural].items()) if _selects(target, item)]
        return {"metadata": {"resourceVersion": str(self._version)}, "items": items}

    def _post(self, target, body):
        if target.plural == "selfsubjectaccessreviews":
            return {"status": {"allowed": True}}
        if target.subresource == "eviction":
            return self._evict(self._find(target), body["deleteOptions"])
        if (target.namespace, body["metadata"]["name"]) in self.objects[target.plural]:
            raise Refused(409, "already exists")
        return self.create(target.plural, merged(body, {"metadata": {"namespace": target.namespace or None}}))

    def _patch(self, target, body):
        item = self._find(target)
        if body.get("metadata", {}).get("resourceVersion") not in (None, item["metadata"]["resourceVersion"]):
            raise Refused(409, "the object has been modified")
        spec = body.get("spec", {})
        if "unschedulable" in spec and bool(spec["unschedulable"]) != item["spec"].get("unschedulable", False):
            owner = {
                "manager": target.query.get("fieldManager", "kubectl"),
                "fieldsV1": {"f:spec": {"f:unschedulable": {}}},
            }
            body = {
                "metadata": {**body.get("metadata", {}), "managedFields": [owner] if spec["unschedulable"] else None},
                "spec": {**spec, "unschedulable": spec["unschedulable"] or None},
            }
        return self.update(target.plural, item, body)

    def _delete(self, target, body):
        item = self._find(target)
        _require_preconditions(item, body or {})
        if target.plural == "pods" and body.get("gracePeriodSeconds") != 0:
            self.end_pod(item)
        elif item["metadata"].get("finalizers"):
            since = item["metadata"].get("deletionTimestamp", timestamp(int(self._clock.now)))
            self.update(target.plural, item, {"metadata": {"deletionTimestamp": since}})
        else:
            self.remove(target.plural, item)
        return item

    def _evict(self, pod, options):
        for name, admit in self.webhooks:
            if refusal := admit(pod["metadata"]["name"]):
                raise Refused(refusal[0], f'admission webhook "{name}" denied the request: {refusal[1]}')
        _require_preconditions(pod, options)
        for budget in self.all("poddisruptionbudgets") if is_ready(pod) else ():
            if covers(budget, pod):
                allowed = budget["status"].get("disruptionsAllowed", 0)
                if not allowed:
                    raise Refused(
                        429, f"The disruption budget {budget['metadata']['name']} needs more", "DisruptionBudget"
                    )
                self.update("poddisruptionbudgets", budget, {"status": {"disruptionsAllowed": allowed - 1}})
        self.end_pod(pod)
        return {"kind": "Status"}


def _is_finalized(item):
    return "deletionTimestamp" in item["metadata"] and not item["metadata"].get("finalizers")


def _require_preconditions(item, options):
    if not options.get("preconditions", {}).items() <= item["metadata"].items():
        raise Refused(409, "Precondition failed")
