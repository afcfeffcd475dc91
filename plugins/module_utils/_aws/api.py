"""Each call that is made to AWS. examples/iam-policy.json allows these and no others."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from .._errors import listing
from .._model.groups import NoSuchGroup
from .._service import IsWanted
from .client import Client, Json
from .objects import AutoScalingGroup, Launch, Sizes

_MOST_IDS = 50
_MOST_TAGS = 25
_MOST_ACTIVITIES = 100
_ENDED_REFRESHES = ("Successful", "Failed", "Cancelled", "RollbackSuccessful", "RollbackFailed")


def groups_of(client: Client, instance_ids: Sequence[str]) -> dict[str, str]:
    """Of those instances that are in one."""
    return {each["InstanceId"]: each["AutoScalingGroupName"] for each in _describe_instances(client, instance_ids)}


def _describe_instances(client: Client, instance_ids: Sequence[str]) -> Iterator[Json]:
    operation = "autoscaling:DescribeAutoScalingInstances"
    for ids in _chunks(instance_ids, _MOST_IDS):
        yield from client.items("find the groups of instances", operation, "AutoScalingInstances", InstanceIds=ids)


class GroupApi:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name
        self._versions: dict[tuple[str, str], int] = {}

    def read(self, finds_outdated: bool) -> AutoScalingGroup:
        action = f"read group {self._name}"
        operation = "autoscaling:DescribeAutoScalingGroups"
        for item in self._client.items(action, operation, "AutoScalingGroups", AutoScalingGroupNames=[self._name]):
            return AutoScalingGroup.from_api(item, self._resolve if finds_outdated else lambda _template: "")
        raise NoSuchGroup(f"This AWS account has no Auto Scaling group {self._name!r} in {self._client.region}.")

    def is_refreshing(self) -> bool:
        """The newest comes first, and only one can be under way."""
        reply = self._call("read the instance refreshes of", "autoscaling:DescribeInstanceRefreshes")
        return any(each["Status"] not in _ENDED_REFRESHES for each in reply["InstanceRefreshes"])

    def launches(self) -> list[Launch]:
        """The newest first."""
        reply = self._call(
            "read the activities of", "autoscaling:DescribeScalingActivities", MaxRecords=_MOST_ACTIVITIES
        )
        activities = sorted(reply["Activities"], key=lambda each: each["StartTime"], reverse=True)
        return [Launch.from_api(each) for each in activities if each["Description"].startswith("Launching")]

    def how_it_left(self, instance_id: str) -> str:
        """Of one that the group no longer has. Empty if it was terminated. Activities go back six weeks."""
        for each in _describe_instances(self._client, [instance_id]):
            if each["LifecycleState"].startswith("Warmed:") and "Terminat" not in each["LifecycleState"]:
                return f"is {each['LifecycleState']}, in the warm pool of group {each['AutoScalingGroupName']}"
        activities = self._client.items(
            f"read the activities of group {self._name}",
            "autoscaling:DescribeScalingActivities",
            "Activities",
            AutoScalingGroupName=self._name,
            MaxRecords=_MOST_ACTIVITIES,
        )
        # The newest come first.
        last = next((each["Description"] for each in activities if instance_id in each["Description"]), "")
        return f"was detached from group {self._name}" if last.startswith("Detaching") else ""

    def tag(self, tags: Mapping[str, str]) -> None:
        for keys in _chunks(list(tags), _MOST_TAGS):
            each = [{**self._tag(key), "Value": tags[key], "PropagateAtLaunch": False} for key in keys]
            self._client.call(f"tag group {self._name}", "autoscaling:CreateOrUpdateTags", Tags=each)

    def untag(self, keys: Sequence[str]) -> None:
        for some in _chunks(keys, _MOST_TAGS):
            self._client.call(f"untag group {self._name}", "autoscaling:DeleteTags", Tags=list(map(self._tag, some)))

    def suspend(self, processes: Collection[str]) -> None:
        self._switch("suspend", "autoscaling:SuspendProcesses", processes)

    def resume(self, processes: Collection[str]) -> None:
        self._switch("resume", "autoscaling:ResumeProcesses", processes)

    def resize(self, sizes: Sizes, lowers_capacity: bool = False) -> None:
        """AWS raises the capacity to MinSize by itself. To name it might undo a scaling policy's rise."""
        capacity = {"DesiredCapacity": sizes.desired} if lowers_capacity else {}
        self._call("resize", "autoscaling:UpdateAutoScalingGroup", MinSize=sizes.min, MaxSize=sizes.max, **capacity)

    def terminate_once(self, instance_id: str, shrinks: bool, is_wanted: IsWanted) -> None:
        self._client.call_once(
            f"terminate {instance_id} of group {self._name}",
            "autoscaling:TerminateInstanceInAutoScalingGroup",
            is_wanted,
            InstanceId=instance_id,
            ShouldDecrementDesiredCapacity=shrinks,
        )

    def _switch(self, verb: str, operation: str, processes: Collection[str]) -> None:
        if names := sorted(processes):  # To AWS, none means all.
            self._call(f"{verb} {listing(names)} of", operation, ScalingProcesses=names)

    def _call(self, action: str, operation: str, **arguments: object) -> Json:
        return self._client.call(
            f"{action} group {self._name}", operation, AutoScalingGroupName=self._name, **arguments
        )

    def _tag(self, key: str) -> Json:
        return {"ResourceId": self._name, "ResourceType": "auto-scaling-group", "Key": key}

    def _resolve(self, template: Json) -> str:
        """$Latest and $Default are asked for once, so that they do not move during a task."""
        key = template_id, version = template["LaunchTemplateId"], template.get("Version") or "$Default"
        if version.startswith("$") and key not in self._versions:
            action = f"read the launch template {template_id}"
            reply = self._client.call(action, "ec2:DescribeLaunchTemplates", LaunchTemplateIds=[template_id])
            self._versions[key] = reply["LaunchTemplates"][0][f"{version[1:].capitalize()}VersionNumber"]
        return f"{template_id} {self._versions.get(key, version)}"


def _chunks(items: Sequence[str], most: int) -> Iterator[list[str]]:
    return (list(items[start : start + most]) for start in range(0, len(items), most))
