"""What the mends share."""

import functools

# Set by the sandbox: see Settings in moto.go.
settings = {"terminateSeconds": 0, "unblockSeconds": 0, "launchError": ""}


def around(cls):
    """Replaces the method of the same name. The old one is passed first."""

    def replace(mend):
        old = getattr(cls, mend.__name__)

        @functools.wraps(old)
        def method(self, *args, **kwargs):
            return mend(old, self, *args, **kwargs)

        setattr(cls, mend.__name__, method)

    return replace


def used(backends):
    """The regional backends that exist already. Making one is slow."""
    return [(region, backend) for _, region, backend in backends.iter_backends()]


def tags_of(resource):
    return dict(resource.ec2_backend.tags.get(resource.id, {}))
