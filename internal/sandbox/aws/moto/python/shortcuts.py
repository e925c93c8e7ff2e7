"""Speeds moto up by avoiding work that it repeats on every call. Responses do not change."""

import functools

from moto import backends
from moto.core import responses, utils
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.utils import EC2_PREFIX_TO_RESOURCE, get_prefix
from moto.route53 import responses as route53

from patching import around, tags_of

services = tuple(backends.list_of_moto_modules())  # It reads moto's own directory.
backends.list_of_moto_modules = lambda: services

responses.method_names_from_class = functools.cache(responses.method_names_from_class)
route53.Template = functools.cache(route53.Template)
utils.create_loader = functools.cache(utils.create_loader)


@around(TaggedEC2Resource)
def get_tags(old, resource):
    """moto matches every tag in the region against the ID, so a listing takes quadratic time."""
    return [
        {"resource_id": resource.id, "key": key, "value": value, "resource_type": EC2_PREFIX_TO_RESOURCE.get(get_prefix(resource.id), "")}
        for key, value in tags_of(resource).items()
    ]
