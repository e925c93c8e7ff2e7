"""Gives IAM each of AWS's managed policies when a role first needs it. Loading all of them would slow every sandbox."""

import json
from collections.abc import Callable

from moto.iam.aws_managed_policies import aws_managed_policies_data
from moto.iam.models import AWSManagedPolicy, IAMBackend

from patching import around


@around(IAMBackend)
def attach_role_policy(old: Callable[[IAMBackend, str, str], None], iam: IAMBackend, policy_arn: str, role_name: str) -> None:
    if ":iam::aws:policy/" in policy_arn and policy_arn not in iam.managed_policies:
        name = policy_arn.rpartition("/")[2]
        data = json.loads(aws_managed_policies_data).get(name)
        if data:
            policy = AWSManagedPolicy.from_data(name, iam.account_id, iam.region_name, data)
            iam.aws_managed_policies.append(policy)
            iam.managed_policies[policy.arn] = policy
    old(iam, policy_arn, role_name)
