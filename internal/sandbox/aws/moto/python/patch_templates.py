"""Makes launch templates work as on AWS: their disks, and their versions, by which kops tells which instances to replace."""

from collections.abc import Callable
from typing import Any

from moto.autoscaling.models import InstanceState
from moto.ec2.models import EC2Backend
from moto.ec2.models.instances import Reservation
from moto.ec2.models.launch_templates import LaunchTemplate
from moto.ec2.utils import parse_user_data

from patching import around


@around(LaunchTemplate)
def create_version(old, template, data, description):
    """moto parses the user data of the first version only, and crashes on a launch from any other."""
    if template.versions:
        data["UserData"] = parse_user_data(data.get("UserData"))
    return old(template, data, description)


@around(EC2Backend)
def run_instances(old: Callable[..., Reservation], ec2: EC2Backend, *args: Any, **kwargs: Any) -> Reservation:
    """Left to read a template's disks, moto crashes on an instance store, makes the root volume twice, and drops the
    IOPS that io2 requires. So it gets only the EBS volumes, and their types are set afterwards."""
    template = kwargs.get("launch_template")
    if not template or "block_device_mappings" in kwargs:
        return old(ec2, *args, **kwargs)
    mappings = ec2._get_template_from_args(template).data.get("BlockDeviceMappings") or []
    disks = {m["DeviceName"]: m["Ebs"] for m in mappings if "Ebs" in m} or {"/dev/sda1": {"VolumeSize": 8}}
    untyped = [{"DeviceName": device, "Ebs": disk | {"VolumeType": None}} for device, disk in disks.items()]
    reservation = old(ec2, *args, block_device_mappings=untyped, **kwargs)
    for instance in reservation.instances:
        for device, disk in disks.items():
            volume = ec2.volumes[instance.block_device_mapping[device].volume_id]
            volume.volume_type = disk.get("VolumeType", volume.volume_type)
            volume.iops = disk.get("Iops")
    return reservation


def launch_template(state):
    """moto reports the template's present default version, and AWS the one that the instance began with."""
    version = getattr(state.instance, "template_version", None)
    return version and {
        "LaunchTemplateId": version.template.id, "LaunchTemplateName": version.template.name, "Version": str(version.number),
    }


InstanceState.launch_template = property(launch_template)
