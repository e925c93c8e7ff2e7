"""Makes moto's Route 53 refuse a second record set of one name and type, as AWS does."""

from moto.route53.exceptions import ResourceRecordAlreadyExists
from moto.route53.models import Route53Backend, route53_backends

from patching import CROWD, around, used


@around(Route53Backend)
def change_resource_record_sets(old, route53, zone_id, changes):
    """A slow kops can create its placeholders after the cluster has written its records. That call must fail."""

    def key(name, kind, identifier):
        return name.rstrip(".").lower(), kind, identifier

    present = {key(r.name, r.type_, r.set_identifier) for r in route53.get_hosted_zone(zone_id).rrsets}
    for change in changes:
        record = change["ResourceRecordSet"]
        changed = key(record["Name"], record["Type"], record.get("SetIdentifier"))
        if change["Action"] == "CREATE" and changed in present:
            raise ResourceRecordAlreadyExists(name=record["Name"], _type=record["Type"])
        if change["Action"] == "DELETE":
            present.discard(changed)
        else:
            present.add(changed)
    old(route53, zone_id, changes)


def add_crowd(count: int) -> None:
    """Puts other people's records in the first zone."""
    zone = next(zone for _, route53 in used(route53_backends) for zone in route53.zones.values())
    for i in range(count):
        zone.add_rrset({"Name": f"{CROWD}{i}.{zone.name}", "Type": "A", "TTL": 60, "ResourceRecords": ["192.0.2.1"]})
