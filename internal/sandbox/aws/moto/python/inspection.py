"""Reads moto's models directly, without any API in between."""

import base64
import functools
import re

from moto.autoscaling.models import autoscaling_backends
from moto.ec2.models import ec2_backends
from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends
from moto.events.models import events_backends
from moto.iam.models import iam_backends
from moto.route53.models import route53_backends
from moto.s3.models import s3_backends
from moto.sqs.models import sqs_backends

from patching import CROWD, tags_of, used


def live_instances(ec2):
    return [i for r in ec2.reservations.values() for i in r.instances if i.state != "terminated"]


@functools.cache
def from_template(version):
    """What an instance gets from a launch template's version: where its user data says that its configuration is."""
    if not version:
        return {}
    script = base64.b64decode(str(version.data.get("UserData") or ""))
    base, digest = re.search(rb"ConfigBase: (s3://\S+)", script), re.search(rb"NodeupConfigHash: (\S+)", script)
    return {
        "template": f"{version.template.id}:{version.number}",
        "configBase": base and base[1].decode(), "configHash": digest and digest[1].decode(),
    }


def machine(region, ec2, instance):
    key, image = ec2.key_pairs.get(instance.key_name), ec2.amis.get(instance.image_id)
    return {
        "id": instance.id, "region": region, "zone": instance._placement.zone, "state": instance.state,
        "publicIP": instance.public_ip, "privateIP": instance.private_ip, "tags": tags_of(instance),
        "arch": image and image.architecture, "imageOwner": image and image.owner_id,
        "sshKey": key and bytes(key.material_public).decode(),
    } | from_template(getattr(instance, "template_version", None))


def record(r):
    alias = r.alias_target["DNSName"] if r.alias_target else ""
    values = [v["Value"] if isinstance(v, dict) else v for v in r.records]
    return {"name": r.name.rstrip(".") + ".", "type": r.type_, "ttl": int(r.ttl or 0), "values": values, "alias": alias}


def state():
    balancers = {
        lb.dns_name: elbv2.tagging_service.get_tag_dict_for_resource(arn).get("KubernetesCluster")
        for _, elbv2 in used(elbv2_backends) for arn, lb in elbv2.load_balancers.items()
    } | {
        lb.dns_name: lb.tags.get("KubernetesCluster")
        for _, elb in used(elb_backends) for lb in elb.load_balancers.values()
    }
    return {
        "instances": [
            machine(region, ec2, i) for region, ec2 in used(ec2_backends) for i in live_instances(ec2)
        ],
        "groups": sum(len(b.autoscaling_groups) for _, b in used(autoscaling_backends)),
        "balancers": balancers,
        "zones": [
            {"id": z.id, "name": z.name, "records": [record(r) for r in z.rrsets if not r.name.startswith(CROWD)]}
            for _, route53 in used(route53_backends) for z in route53.zones.values()
        ],
    }


def ec2_resources(ec2):
    """Lists EC2 resources, except the defaults of a region or a VPC and the snapshots of images."""
    default = ec2.default_vpc.id
    return {
        "instance": live_instances(ec2),
        "launch-template": ec2.launch_templates.values(),
        "key-pair": ec2.key_pairs.values(),
        "nat-gateway": [n for n in ec2.nat_gateways.values() if n.state != "deleted"],
        "elastic-ip": ec2.addresses,
        "network-interface": ec2.enis.values(),
        "volume": ec2.volumes.values(),
        "snapshot": [s for s in ec2.snapshots.values() if not s.from_ami],
        "vpc-endpoint": [e for e in ec2.vpc_end_points.values() if e.state != "deleted"],
        "security-group": [g for vpc in ec2.groups.values() for g in vpc.values() if g.name != "default"],
        "internet-gateway": [g for g in ec2.internet_gateways.values() if g.vpc is not ec2.default_vpc or tags_of(g)],
        "egress-only-gateway": ec2.egress_only_internet_gateways.values(),
        "subnet": [s for zone in ec2.subnets.values() for s in zone.values() if not s.default_for_az],
        "route-table": [t for t in ec2.route_tables.values() if not t.main_association_id],
        "vpc": [v for v in ec2.vpcs.values() if v.id != default],
        "dhcp-options": ec2.dhcp_options_sets.values(),
    }


def inventory():
    found = []

    def add(kind, region, ids):
        found.extend({"kind": kind, "region": region, "id": i} for i in ids)

    for region, ec2 in used(ec2_backends):
        for kind, resources in ec2_resources(ec2).items():
            add(kind, region, [r.id for r in resources])
    for region, backend in used(autoscaling_backends):
        add("autoscaling-group", region, backend.autoscaling_groups)
    for region, backend in used(elb_backends):
        add("classic-load-balancer", region, backend.load_balancers)
    for region, backend in used(elbv2_backends):
        add("load-balancer", region, backend.load_balancers)
        add("target-group", region, backend.target_groups)
    for region, backend in used(sqs_backends):
        add("queue", region, backend.queues)
    for region, backend in used(events_backends):
        add("event-rule", region, [name for bus in backend.event_buses.values() for name in bus.rules])
    for _, iam in used(iam_backends):
        add("iam-role", "", [r.name for r in iam.roles.values()])
        add("instance-profile", "", [p.name for p in iam.instance_profiles.values()])
        add("oidc-provider", "", iam.open_id_providers)
    for _, route53 in used(route53_backends):
        for zone in route53.zones.values():
            add("hosted-zone", "", [zone.name])
            add("dns-record", "", [f"{r.name.rstrip('.')} {r.type_}" for r in zone.rrsets if r.type_ not in ("NS", "SOA")])
    for _, s3 in used(s3_backends):
        for bucket in s3.buckets.values():
            add("bucket", "", [bucket.name])
            add("object", "", [f"{bucket.name}/{key}" for key in bucket.keys])
    return found
