#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: asg_surge
short_description: Grow an AWS Auto Scaling group for a while, and shrink it by named instances
version_added: 0.1.0
author: The noderoll maintainers (!UNKNOWN)
description:
  - Adds instances to a group, terminates those that you name, and ends at the size that it began with. It never
    lets AWS pick which instance goes.
  - It talks to AWS only, and drains nothing. The role P(noderoll.core.rolling_node_update#role) does both.
  - Its state is in the group's tags, so a task that was cut off can be run again. Tags are no lock, so call it once
    for a group, and not from several hosts at a time.
  - It has been tested against a simulation of AWS, and not against AWS itself.
requirements:
  - boto3 >= 1.34
options:
  name:
    description: The Auto Scaling group.
    type: str
    required: true
  state:
    description:
      - V(present) suspends AZRebalance, and raises MinSize to the original size plus O(surge).
      - V(retired) terminates O(instance_ids). The group shrinks with each, but only as far as its original size.
        Below that, AWS launches a replacement.
      - V(absent) restores the sizes, resumes what it suspended and removes its tags. It refuses while the group has
        extra instances. A size that someone else changed meanwhile is kept, with a warning.
    type: str
    choices: [present, retired, absent]
    default: present
  surge:
    description:
      - How many instances to have above the original size, as a count or as a percentage of it (rounded up).
      - A smaller value than before terminates nothing.
    type: str
  instance_ids:
    description: The instances to terminate. One that has gone is fine, and one of another group is refused.
    type: list
    elements: str
  exceed_max_size:
    description: Whether MaxSize may be raised for the surge.
    type: bool
    default: true
  allow_managed_groups:
    description: Whether to work on the group of an EKS managed node group.
    type: bool
    default: false
  force:
    description: With V(absent), resume AZRebalance or ReplaceUnhealthy even if AWS would then terminate an instance.
    type: bool
    default: false
  wait:
    description: Whether to wait until the retired instances have gone, and the group has all of its InService.
    type: bool
    default: true
  timeout:
    description: For the whole task, in seconds or as V(90s) or V(15m).
    type: str
    default: 15m
  access_key:
    description: The ID of an access key. Without it or O(profile), E(AWS_ACCESS_KEY) or boto3's own chain is used.
    type: str
    aliases: [aws_access_key_id, aws_access_key]
  secret_key:
    description: The secret of that key.
    type: str
    aliases: [aws_secret_access_key, aws_secret_key]
  session_token:
    description: The token of a temporary key.
    type: str
    aliases: [aws_session_token]
  profile:
    description: A profile in AWS's configuration files.
    type: str
    aliases: [aws_profile]
  region:
    description: The group's region. By default E(AWS_REGION), or boto3's own.
    type: str
    aliases: [aws_region]
  endpoint_url:
    description: Another address for the API. By default E(AWS_URL), or boto3's own.
    type: str
    aliases: [aws_endpoint_url]
  validate_certs:
    description: V(false) accepts any certificate of the API.
    type: bool
  aws_ca_bundle:
    description: A file of the authorities to trust.
    type: path
  aws_config:
    description: Arguments for botocore's C(Config). Its C(retries) are not used.
    type: dict
seealso:
  - module: noderoll.core.k8s_node_drain
"""

EXAMPLES = r"""
- name: Add a quarter
  noderoll.core.asg_surge:
    name: workers
    surge: 25%
  register: surged

- name: Terminate an instance whose node has been drained
  noderoll.core.asg_surge:
    name: workers
    state: retired
    instance_ids: ["{{ surged.outdated_instances[0] }}"]

- name: Put the group's settings back
  noderoll.core.asg_surge:
    name: workers
    state: absent
"""

RETURN = r"""
original_instances:
  description: The instances that the group had when its surge began, those that have gone included.
  returned: success
  type: list
  elements: str
new_instances:
  description: The instances that have come since.
  returned: success
  type: list
  elements: str
outdated_instances:
  description: The instances whose launch template, its version or launch configuration is not the group's.
  returned: success
  type: list
  elements: str
original_size:
  description: The desired capacity to which the group will return.
  returned: success
  type: int
desired_capacity:
  description: The group's, after the task.
  returned: success
  type: int
min_size:
  description: The group's, after the task.
  returned: success
  type: int
max_size:
  description: The group's, after the task.
  returned: success
  type: int
"""

from ..module_utils._aws.client import AWS
from ..module_utils._aws.task import change_group
from ..module_utils._operation import Operation, run_as_module

OPERATION = Operation(
    service=AWS,
    run=change_group,
    options={
        "name": {"type": "str", "required": True},
        "state": {"type": "str", "default": "present", "choices": ["present", "retired", "absent"]},
        "surge": {"type": "str"},
        "instance_ids": {"type": "list", "elements": "str"},
        "exceed_max_size": {"type": "bool", "default": True},
        "allow_managed_groups": {"type": "bool", "default": False},
        "force": {"type": "bool", "default": False},
        "wait": {"type": "bool", "default": True},
        "timeout": {"type": "str", "default": "15m"},
    },
    constraints={"required_if": [("state", "present", ("surge",)), ("state", "retired", ("instance_ids",))]},
)


def main() -> None:
    run_as_module(OPERATION)


if __name__ == "__main__":
    main()
