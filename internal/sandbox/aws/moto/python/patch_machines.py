"""Makes instances behave as on AWS: they follow their launch template, can fail
to launch, and take time to terminate."""

import time

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup, autoscaling_backends
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.core.utils import utcnow
from moto.ec2.models.instances import Instance

from patching import around, settings, used

# moto omits the billing code. This one is for Linux without a paid licence.
Instance.usage_operation = "RunInstances"

dying = {}  # instance -> when it finishes terminating
first_places = {}  # setting -> the zone or region that it applies to
finish_termination = Instance.terminate


@around(Instance)
def terminate(old, instance):
    previous = type(instance._state)(instance._state.name, instance._state.code)
    if instance.state not in ("shutting-down", "terminated"):
        instance._state.name, instance._state.code = "shutting-down", 32
        dying[instance] = time.monotonic() + settings["terminateSeconds"]
    return previous


def advance():
    """Finishes due terminations and retries blocked launches. It runs before every request."""
    for instance, due in list(dying.items()):
        if time.monotonic() >= due:
            del dying[instance]
            finish_termination(instance)
    for setting in [s for s in first_places if not settings[s]]:
        del first_places[setting]
    for _, backend in used(autoscaling_backends):
        for group in backend.autoscaling_groups.values():
            if group.__dict__.get("blocked") and not launch_error(group):
                group.blocked = False
                group.set_desired_capacity(group.desired_capacity)


def launch_error(group):
    """Says why a group cannot launch an instance now. One that has another zone can."""
    if settings["launchError"]:
        return settings["launchError"]
    for setting, places in ("regionError", [group.region]), ("zoneError", sorted(set(group.availability_zones))):
        if settings[setting] and places and places == [first_places.setdefault(setting, places[0])]:
            return settings[setting].replace("{place}", places[0])
    return ""


def note_activity(group, status, description, message=None):
    activities = group.__dict__.setdefault("activities", [])
    activities.insert(0, {
        "ActivityId": f"activity-{len(activities)}", "AutoScalingGroupName": group.name, "StartTime": utcnow(),
        "Cause": "The desired capacity changed.", "StatusCode": status, "Description": description, "StatusMessage": message,
    })


@around(FakeAutoScalingGroup)
def replace_autoscaling_group_instances(old, group, count, tags):
    ec2 = group.autoscaling_backend.ec2_backend
    template = group.ec2_launch_template
    if template and template.id not in ec2.launch_templates:
        return
    if error := launch_error(group):
        group.blocked = True
        note_activity(group, "Failed", "Launching a new EC2 instance.  Status Reason: " + error, error)
        return
    known = len(group.instance_states)
    old(group, count, tags)
    version = template and template.get_version(group.launch_template_version)
    data = version.data if version else {}
    wanted = (data.get("NetworkInterfaces") or [{}])[0]
    for state in group.instance_states[known:]:
        instance = state.instance
        instance.key_name = data.get("KeyName")
        instance.template_version = version
        for volume in instance.block_device_mapping.values():
            volume.delete_on_termination = True
        eni = instance.nics[0]
        eni.delete_on_termination = True
        eni._group_set = [ec2.get_security_group_from_id(g) for g in wanted.get("Groups", [])] or eni._group_set
        eni.public_ip, eni.public_ip_auto_assign = None, str(wanted.get("AssociatePublicIpAddress")).lower() == "true"
        eni.check_auto_public_ip()
        note_activity(group, "Successful", "Launching a new EC2 instance: " + instance.id)


@around(AutoScalingResponse)
def describe_scaling_activities(old, response):
    group = response.autoscaling_backend.autoscaling_groups.get(response._get_param("AutoScalingGroupName"))
    return ActionResult({"Activities": getattr(group, "activities", [])})


def require_group(old, backend, group_name):
    if group_name not in backend.autoscaling_groups:
        raise ValidationError(f"AutoScalingGroup name not found - AutoScalingGroup '{group_name}' not found")
    return old(backend, group_name)


for method in ("describe_warm_pool", "delete_warm_pool", "delete_auto_scaling_group"):
    require_group.__name__ = method
    around(AutoScalingBackend)(require_group)
