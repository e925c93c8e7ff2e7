"""Gives each instance addresses that no other has had. The sandbox has one network for all VPCs, and
tells its machines apart by the address that a client dialled."""

import ipaddress
import itertools
from collections.abc import Callable

from moto.ec2.models import elastic_network_interfaces
from moto.ec2.models.instances import Instance
from moto.ec2.models.subnets import Subnet

from patching import around

# This is the first half of the sandbox's public network. Google's emulator has the second.
public = itertools.cycle(ipaddress.ip_network("198.18.0.0/16").hosts())
elastic_network_interfaces.random_public_ip = lambda: str(next(public))

taken: set[str] = set()


@around(Subnet)
def get_available_subnet_ip(old: Callable[[Subnet, Instance], str], subnet: Subnet, instance: Instance) -> str:
    address = old(subnet, instance)
    while address in taken:
        address = old(subnet, instance)
    taken.add(address)
    return address
