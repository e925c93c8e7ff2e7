"""Reclaims instances as EC2 does Spot ones: with a notice, and then a reason of its own."""

import time
from typing import Any, Callable

from moto.autoscaling.models import autoscaling_backends
from moto.core.responses import ActionResult
from moto.ec2.models import ec2_backends
from moto.ec2.models.instances import Instance, StateReason
from moto.ec2.responses.spot_instances import SpotInstances

from patching import around, used

STATUS = "marked-for-termination"
marked: dict[Instance, float] = {}  # when each one goes


def reclaim(instance_id: str, notice_seconds: float) -> None:
    for _, ec2 in used(ec2_backends):
        if instance := ec2.get_instance_by_id(instance_id):
            marked[instance] = time.monotonic() + notice_seconds


def advance() -> None:
    """Terminates the instances whose notice is over. It runs before every request."""
    for instance, due in list(marked.items()):
        if time.monotonic() < due:
            continue
        del marked[instance]
        if instance.state != "running":
            continue
        instance.terminate()
        instance.reclaim_reason = StateReason("Server.SpotInstanceTermination: Spot instance termination", "Server.SpotInstanceTermination")
        autoscaling_backends[instance.ec2_backend.account_id][instance.ec2_backend.region_name].notify_terminate_instances([instance.id])


def reason_of(instance: Instance) -> StateReason:
    return instance.__dict__.get("reclaim_reason") or instance.__dict__["state_reason"]


# moto blames every termination on the user.
Instance.state_reason = property(reason_of, lambda instance, reason: instance.__dict__.update(state_reason=reason))


@around(SpotInstances)
def describe_spot_instance_requests(_old: Callable[..., Any], response: SpotInstances) -> ActionResult:
    wanted = response._filters_from_querystring().get("status-code", [STATUS])
    return ActionResult({"SpotInstanceRequests": [
        {"SpotInstanceRequestId": "sir-" + instance.id[2:10], "InstanceId": instance.id, "State": "active", "Status": {"Code": STATUS}}
        for instance in marked if STATUS in wanted and instance.ec2_backend is response.ec2_backend
    ]})
