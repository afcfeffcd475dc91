#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k8s_node_label
short_description: Set or remove labels, annotations and taints on Kubernetes nodes
version_added: 0.1.0
author: The noderoll maintainers (!UNKNOWN)
description:
  - Changes the given labels, annotations and taints, and leaves all others as they are, even if they change at
    the same moment.
  - Every key and value is checked, on every node, before any node is changed.
extends_documentation_fragment: noderoll.core._connection
options:
  name:
    description: The Node, or a list of Nodes. Give this or O(selector).
    type: list
    elements: str
  selector:
    description: A label selector for the Nodes, as kubectl takes it or as a mapping.
    type: raw
  labels:
    description:
      - A mapping, or C(key=value) items as a list or with commas. To remove labels, their keys are enough.
      - Quote a value such as V(1.30), which YAML would read as a number.
    type: raw
  annotations:
    description: Annotations, in the same forms as O(labels).
    type: raw
  taints:
    description:
      - Each is C(key=value:Effect), C(key:Effect), or a mapping with C(key), C(value) and C(effect).
      - A taint is known by its key and effect. To remove a key's taints of every effect, give only the key.
    type: list
    elements: raw
  state:
    description: Whether to set them or to remove them. V(absent) goes by key, whatever the value.
    type: str
    choices: [present, absent]
    default: present
  overwrite:
    description: Whether to replace a different value. With V(false), a different value fails the task.
    type: bool
    default: true
  timeout:
    description: How long to ride out an outage of the API server, in seconds or as V(90s) or V(15m).
    type: str
    default: 1m
seealso:
  - module: noderoll.core.k8s_node_drain
"""

EXAMPLES = r"""
- name: Reserve a pool for GPU work
  noderoll.core.k8s_node_label:
    selector: pool=gpu
    labels:
      example.com/accelerator: a100
    taints:
      - example.com/gpu=true:NoSchedule

- name: Remove a label and an annotation
  noderoll.core.k8s_node_label:
    name: worker-1
    labels: [example.com/accelerator]
    annotations: [example.com/ticket]
    state: absent
"""

RETURN = r"""
nodes:
  description: The names of the chosen Nodes.
  returned: success
  type: list
  elements: str
changed_nodes:
  description: The names of those that needed a change.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._kube.service import KUBERNETES
from ..module_utils._label import label_nodes
from ..module_utils._operation import Operation, run_as_module

OPERATION = Operation(
    service=KUBERNETES,
    run=label_nodes,
    options={
        "name": {"type": "list", "elements": "str"},
        "selector": {"type": "raw"},
        "labels": {"type": "raw"},
        "annotations": {"type": "raw"},
        "taints": {"type": "list", "elements": "raw"},
        "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
        "overwrite": {"type": "bool", "default": True},
        "timeout": {"type": "str", "default": "1m"},
    },
    constraints={
        "mutually_exclusive": [("name", "selector")],
        "required_one_of": [("name", "selector"), ("labels", "annotations", "taints")],
    },
)


def main() -> None:
    run_as_module(OPERATION)


if __name__ == "__main__":
    main()
