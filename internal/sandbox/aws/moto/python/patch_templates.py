"""Makes launch templates' versions work as on AWS, so that kops can tell which instances to replace."""

from moto.autoscaling.models import InstanceState
from moto.ec2.models.launch_templates import LaunchTemplate
from moto.ec2.utils import parse_user_data

from patching import around


@around(LaunchTemplate)
def create_version(old, template, data, description):
    """moto parses the user data of the first version only, and crashes on a launch from any other."""
    if template.versions:
        data["UserData"] = parse_user_data(data.get("UserData"))
    return old(template, data, description)


def launch_template(state):
    """moto reports the template's present default version, and AWS the one that the instance began with."""
    version = getattr(state.instance, "template_version", None)
    return version and {
        "LaunchTemplateId": version.template.id, "LaunchTemplateName": version.template.name, "Version": str(version.number),
    }


InstanceState.launch_template = property(launch_template)
