"""Helpers and settings that the patches share."""

import functools

# CROWD starts the names of other people's records.
CROWD = "crowd-"

# Set by the sandbox: see Settings in moto.go.
settings = {"terminateSeconds": 0, "unblockSeconds": 0, "launchError": "", "zoneError": "", "regionError": ""}


def around(cls):
    """Replaces the method of the same name. The old one is passed first."""

    def replace(patch):
        old = getattr(cls, patch.__name__)

        @functools.wraps(old)
        def method(self, *args, **kwargs):
            return patch(old, self, *args, **kwargs)

        setattr(cls, patch.__name__, method)

    return replace


def used(backends):
    """The regional backends that exist already. Making one is slow."""
    return [(region, backend) for _, region, backend in backends.iter_backends()]


def tags_of(resource):
    return dict(resource.ec2_backend.tags.get(resource.id, {}))
