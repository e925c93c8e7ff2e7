"""Makes moto's EC2 refuse to delete what AWS protects: instances with termination protection, and images' snapshots."""

from moto.ec2.exceptions import InvalidSnapshotInUse, OperationNotPermitted4
from moto.ec2.models import EC2Backend
from moto.ec2.responses import EC2Response

from patching import around


@around(EC2Response)
def run_instances(old, response):
    """moto drops DisableApiTermination."""
    reservations = response.ec2_backend.reservations
    known = set(reservations)
    answer = old(response)
    for made in set(reservations) - known:
        for instance in reservations[made].instances:
            instance.disable_api_termination = str(response._get_param("DisableApiTermination")).lower() == "true"
    return answer


@around(EC2Backend)
def terminate_instances(old, ec2, instance_ids):
    """One protected instance fails the call, and AWS then terminates only those in other zones."""
    instances = ec2.get_multi_instances_by_id(instance_ids)
    protected = [i for i in instances if str(i.disable_api_termination).lower() == "true"]
    if not protected:
        return old(ec2, instance_ids)
    zones = {i._placement.zone for i in protected}
    if others := [i.id for i in instances if i._placement.zone not in zones]:
        old(ec2, others)
    raise OperationNotPermitted4(protected[0].id)


@around(EC2Response)
def register_image(old, response):
    """moto ignores the snapshots that the image is made of."""
    images = response.ec2_backend.amis
    known = set(images)
    answer = old(response)
    for made in set(images) - known:
        images[made].snapshot_ids = [m.get("Ebs", {}).get("SnapshotId") for m in response._get_param("BlockDeviceMappings", [])]
    return answer


@around(EC2Backend)
def delete_snapshot(old, ec2, snapshot_id):
    for image in ec2.amis.values():
        if snapshot_id in getattr(image, "snapshot_ids", []):
            raise InvalidSnapshotInUse(snapshot_id, image.id)
    return old(ec2, snapshot_id)
