"""Makes moto's load balancing accept the same names and order of calls as AWS."""

from moto.autoscaling.models import AutoScalingBackend
from moto.elbv2.exceptions import DuplicateTargetGroupName, TargetGroupNotFoundError
from moto.elbv2.models import ELBv2Backend

from patching import around


@around(ELBv2Backend)
def create_target_group(old, elbv2, name, **settings):
    """kops' shortened names can hold two dashes in a row, which only moto refuses."""
    if any(group.name == name for group in elbv2.target_groups.values()):
        raise DuplicateTargetGroupName()
    group = old(elbv2, name.replace("--", "-0").replace("--", "-0"), **settings)
    group.name = name
    return group


@around(AutoScalingBackend)
def update_attached_target_groups(old, scaling, group_name):
    """A target group may be deleted before the Auto Scaling group that names it, and kops often does."""
    try:
        old(scaling, group_name)
    except TargetGroupNotFoundError:
        pass
