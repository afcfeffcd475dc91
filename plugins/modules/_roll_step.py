#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _roll_step
short_description: Private, runs one step of the rolling_node_update role
version_added: 0.1.0
author: The noderoll maintainers (!UNKNOWN)
description:
  - This is a part of the role and may change in any release. Use the role instead.
extends_documentation_fragment: noderoll.core._connection
options:
  step:
    description: The step to run.
    type: str
    required: true
  run:
    description: The key under which the action plugin keeps the roll's settings and plan.
    type: str
  request:
    description: What the role tells the action plugin.
    type: dict
  envelope:
    description: What the action plugin asks of the cluster.
    type: str
  aws:
    description: The connection options of M(noderoll.core.asg_surge).
    type: raw
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.import_role:
    name: noderoll.core.rolling_node_update
"""

RETURN = ""

from ..module_utils._actions.perform import perform
from ..module_utils._kube.service import KUBERNETES
from ..module_utils._operation import Operation, run_as_module

OPERATION = Operation(
    service=KUBERNETES,
    run=perform,
    options={
        "step": {"type": "str", "required": True},
        "run": {"type": "str"},
        "request": {"type": "dict"},
        "envelope": {"type": "str"},
        "aws": {"type": "raw"},
    },
)


def main() -> None:
    run_as_module(OPERATION)


if __name__ == "__main__":
    main()
