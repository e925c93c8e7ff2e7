"""Makes moto's EC2 as strict as AWS about dependencies, and fills its gaps."""

import base64
import hashlib
import inspect
import re
from collections.abc import Callable
from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.exceptions import DependencyViolationError, EC2ClientError
from moto.ec2.models import EC2Backend
from moto.ec2.models.elastic_network_interfaces import NetworkInterface
from moto.ec2.models.security_groups import SecurityGroupRule
from moto.ec2.models.subnets import Subnet
from moto.ec2.models.vpcs import VPC
from moto.ec2.responses import EC2Response
from moto.ec2.utils import generic_filter
from moto.utilities.utils import get_partition

from patching import around


def refuse_if(blocked, resource_id):
    if blocked:
        raise DependencyViolationError(f"resource {resource_id} has a dependent object")


def live_nat_gateways(ec2):
    return [n for n in ec2.nat_gateways.values() if n.state != "deleted"]


def offerings():
    def describe_reserved_instances_offerings(response):
        """kops asks this to learn which zones have an instance type."""
        wanted = {"instance-type": [response._get_param("InstanceType")]}
        offered = response.ec2_backend.describe_instance_type_offerings("availability-zone", wanted)
        return ActionResult({"ReservedInstancesOfferings": [
            {"InstanceType": o["InstanceType"], "AvailabilityZone": o["Location"]} for o in offered
        ]})

    EC2Response.describe_reserved_instances_offerings = describe_reserved_instances_offerings


def listings():
    @around(EC2Backend)
    def describe_regions(old, ec2, *args, **kwargs):
        """Hides opt-in regions and the regions of other partitions, which moto lists."""
        return [
            r for r in old(ec2, *args, **kwargs)
            if get_partition(r.name) == "aws" and r.opt_in_status == "opt-in-not-required"
        ]

    @around(EC2Backend)
    def describe_nat_gateways(old, ec2, filters, nat_gateway_ids):
        by_tag = {k: v for k, v in (filters or {}).items() if k.startswith("tag")}
        return generic_filter(by_tag, old(ec2, filters, nat_gateway_ids))

    @around(EC2Response)
    def describe_egress_only_internet_gateways(old, response):
        """moto ignores the filters, and kops then deletes every such gateway in the region."""
        gateways = old(response).result["EgressOnlyInternetGateways"]
        return ActionResult({"EgressOnlyInternetGateways": generic_filter(response._filters_from_querystring(), gateways)})

    # kops reads these options on every subnet that it finds, and crashes without them.
    Subnet.private_dns_name_options_on_launch = {
        "HostnameType": "resource-name", "EnableResourceNameDnsARecord": True, "EnableResourceNameDnsAAAARecord": False,
    }

    @around(NetworkInterface)
    def get_filter_value(old, eni, name, method_name=None):
        return "interface" if name == "interface-type" else old(eni, name, method_name)


def creations():
    signature = inspect.signature(SecurityGroupRule.__init__)

    @around(SecurityGroupRule)
    def __init__(old, *args, **kwargs):
        """A protocol other than TCP, UDP and ICMP has no ports. Calico's IP-in-IP is one."""
        call = signature.bind(*args, **kwargs)
        for port in ("from_port", "to_port"):
            if call.arguments.get(port) is None:
                call.arguments[port] = -1
        old(*call.args, **call.kwargs)

    @around(EC2Backend)
    def import_key_pair(old, ec2, *args, **kwargs):
        """An Ed25519 key's fingerprint is OpenSSH's, with padding. With moto's, every update has a change to make."""
        pair = old(ec2, *args, **kwargs)
        if pair.key_type == "ed25519":
            key = base64.b64decode(bytes(pair.material_public).split()[1])
            pair.key_fingerprint = base64.b64encode(hashlib.sha256(key).digest()).decode()
        return pair

    @around(VPC)
    def associate_vpc_cidr_block(old: Callable[..., dict[str, Any]], vpc: VPC, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """moto allows five IPv4 CIDRs, which is only AWS's default quota. So it is shown none of them."""
        hidden = {a["association_id"]: a for a in vpc.get_cidr_block_association_set() if a["cidr_block_state"]["state"] == "associated"}
        for association_id in hidden:
            del vpc._cidr_block_association_set[association_id]
        try:
            return old(vpc, *args, **kwargs)
        finally:
            vpc._cidr_block_association_set = hidden | vpc._cidr_block_association_set

    @around(EC2Response)
    def create_dhcp_options(old, response):
        """moto drops the tags that come with the call."""
        answer = old(response)
        tags = response._parse_tag_specification().get("dhcp-options", {})
        response.ec2_backend.dhcp_options_sets[re.search(r"dopt-\w+", answer)[0]].add_tags(tags)
        return answer


def deletions():
    @around(EC2Response)
    def delete_key_pair(old, response):
        wanted = response._get_param("KeyPairId")
        for name, pair in list(response.ec2_backend.key_pairs.items()):
            if pair.id == wanted:
                response.ec2_backend.delete_key_pair(name)
        return old(response)

    @around(EC2Response)
    def delete_network_interface(old, response):
        eni = response.ec2_backend.get_network_interface(response._get_param("NetworkInterfaceId"))
        if eni.instance and eni.instance.state != "terminated":
            raise EC2ClientError("InvalidNetworkInterface.InUse", f"Interface: [{eni.id}] in use.")
        return old(response)

    @around(EC2Backend)
    def delete_subnet(old, ec2, subnet_id):
        refuse_if(any(e.subnet.id == subnet_id for e in ec2.enis.values()), subnet_id)
        subnet = old(ec2, subnet_id)
        for table in ec2.route_tables.values():
            table.associations = {a: s for a, s in table.associations.items() if s != subnet_id}
        ec2.tags.pop(subnet_id, None)
        return subnet

    @around(EC2Backend)
    def delete_nat_gateway(old, ec2, nat_gateway_id):
        gateway = old(ec2, nat_gateway_id)
        for address in gateway.address_set:
            ec2.enis.pop(address.get("networkInterfaceId"), None)
        ec2.enis.pop(getattr(getattr(gateway, "_eni", None), "id", None), None)
        for eip in ec2.addresses:
            if eip.eni and eip.eni.id not in ec2.enis:
                eip.eni, eip.association_id = None, None
        return gateway

    @around(EC2Backend)
    def delete_security_group(old, ec2, name=None, group_id=None):
        others = [g for groups in ec2.groups.values() for g in groups.values() if g.id != group_id]
        rules = [r for g in others for r in g.ingress_rules + g.egress_rules]
        refuse_if(group_id and any(r.source_group.get("GroupId") == group_id for r in rules), group_id)
        refuse_if(any(g.id == group_id for e in ec2.enis.values() for g in e._group_set), group_id)
        return old(ec2, name, group_id)

    @around(EC2Backend)
    def delete_vpc(old, ec2, vpc_id):
        vpc = ec2.get_vpc(vpc_id)
        refuse_if(any(g.name != "default" for g in ec2.groups[vpc_id].values()), vpc_id)
        refuse_if(any(g.vpc is vpc for g in ec2.internet_gateways.values()), vpc_id)
        refuse_if(any(e.vpc_id == vpc_id and e.state != "deleted" for e in ec2.vpc_end_points.values()), vpc_id)
        options, vpc.dhcp_options = vpc.dhcp_options, None  # AWS does not delete the DHCP options with the VPC.
        try:
            old(ec2, vpc_id)
        except Exception:
            vpc.dhcp_options = options
            raise
        if options:
            options.vpc = None
        ec2.tags.pop(vpc_id, None)
        return vpc


def apply():
    offerings()
    listings()
    creations()
    deletions()
