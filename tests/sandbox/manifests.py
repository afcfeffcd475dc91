"""Small manifests. Each object's name is also the `app` label of its pods."""


def _template(name, annotations=None, labels=None, **spec):
    return {
        "metadata": {"labels": {"app": name, **(labels or {})}, "annotations": annotations or {}},
        "spec": {"containers": [{"name": "app", "image": "app"}], **spec},
    }


def _workload(kind, name, template, **spec):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template, **spec},
    }


def deployment(name, replicas, strategy=None, **pod):
    return _workload("Deployment", name, _template(name, **pod), replicas=replicas, strategy=strategy)


def apart(name):
    """The affinity of replicas that may not share a node."""
    term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def asking(**requests):
    """Containers with these requests."""
    return [{"name": "app", "image": "app", "resources": {"requests": requests}}]


def spread(name, key, **more):
    """The topology spread constraints of replicas that must be even."""
    selector = {"matchLabels": {"app": name}}
    return [{"labelSelector": selector, "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **more}]


def listening(port):
    """Containers with this host port."""
    return [{"name": "app", "image": "app", "ports": [{"containerPort": port, "hostPort": port}]}]


def job(name, pod=None, **spec):
    template = _template(name, restartPolicy="Never", **(pod or {}))
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template, **spec}}


def stateful_set(name, replicas, **pod):
    return _workload("StatefulSet", name, _template(name, **pod), replicas=replicas, serviceName=name)


def daemon_set(name, **pod):
    return _workload("DaemonSet", name, _template(name, **pod))


def pod(name, node, metadata=None, **spec):
    template = _template(name, nodeName=node, **spec)
    template["metadata"].update(name=name, **(metadata or {}))
    return {"apiVersion": "v1", "kind": "Pod", **template}


def static_pod(name, node, **spec):
    """The mirror pod that the kubelet of this Node would create."""
    host, uid = node["metadata"]["name"], node["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Node", "name": host, "uid": uid, "controller": True}
    mirror = pod(name, host, {"ownerReferences": [owner]}, annotations={"kubernetes.io/config.mirror": uid}, **spec)
    mirror["metadata"]["labels"]["component"] = name
    mirror["metadata"]["name"] = f"{name}-{host}"
    return mirror
