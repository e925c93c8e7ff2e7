"""Lets moto's load balancing take the names that AWS takes."""

from moto.elbv2.exceptions import DuplicateTargetGroupName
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
