"""Makes every image exist that a job names by its owner and name, or by a public SSM parameter."""

import hashlib
from collections.abc import Callable
from typing import Any

from moto.core.utils import utcnow
from moto.ec2.models import EC2Backend, ec2_backends
from moto.ec2.models.amis import Ami
from moto.ssm.models import Parameter, SimpleSystemManagerBackend

from patching import around

PUBLIC_PARAMETERS = "/aws/service/"
AMAZON = "137112412989"
# The accounts of the other publishers, by the first directory of their parameters.
PUBLISHERS = {"canonical": "099720109477", "debian": "136693071363"}


def ensure_image(ec2: EC2Backend, owner: str, name: str) -> str:
    ami_id = "ami-" + hashlib.sha256(name.encode()).hexdigest()[:17]
    if ami_id not in ec2.amis:
        arm = "arm64" in name or "aarch64" in name
        ec2.amis[ami_id] = Ami(
            ec2, ami_id, name=name, owner_id=owner, public=True, root_device_type="ebs",
            architecture="arm64" if arm else "x86_64", virtualization_type="hvm",
        )
    return ami_id


@around(EC2Backend)
def describe_images(
    old: Callable[..., list[Ami]], ec2: EC2Backend, ami_ids: list[str] | None = None, filters: dict[str, Any] | None = None,
    exec_users: list[str] | None = None, owners: list[str] | None = None,
) -> list[Ami]:
    if owners and filters:
        for name in filters.get("name", []):
            ensure_image(ec2, owners[0], name)
    return old(ec2, ami_ids, filters, exec_users, owners)


@around(SimpleSystemManagerBackend)
def get_parameter(old: Callable[..., Parameter | None], ssm: SimpleSystemManagerBackend, name: str) -> Parameter | None:
    if not name.startswith(PUBLIC_PARAMETERS):
        return old(ssm, name)
    image = name.removeprefix(PUBLIC_PARAMETERS)
    owner = PUBLISHERS.get(image.split("/")[0], AMAZON)
    return Parameter(
        ssm.account_id, name, ensure_image(ec2_backends[ssm.account_id][ssm.region_name], owner, image), "String",
        description=None, allowed_pattern=None, keyid=None, last_modified_date=utcnow(), version=1, data_type="aws:ec2:image",
    )
