"""Serves moto with the patches applied, and the sandbox's own /_sandbox/ calls."""

import gc
import json
import logging
import sys
import traceback

gc.disable()  # Imports make many objects and no garbage.

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

import checkpoint
import inspection
import patch_addresses  # noqa: F401 - applies its patches when imported
import patch_ec2
import patch_elb  # noqa: F401 - applies its patches when imported
import patch_iam  # noqa: F401 - applies its patches when imported
import patch_images  # noqa: F401 - applies its patches when imported
import patch_machines
import patch_protection  # noqa: F401 - applies its patches when imported
import patch_route53
import patch_s3  # noqa: F401 - applies its patches when imported
import patch_spot
import patch_templates  # noqa: F401 - applies its patches when imported
import shortcuts  # noqa: F401 - applies them when imported
from patching import settings

aws = DomainDispatcherApplication(create_backend_app)


def control(request):
    name = request.path.removeprefix("/_sandbox/")
    if name == "settings":
        settings.update(json.loads(request.get_data()))
        return {}
    if name == "records":
        patch_route53.add_crowd(json.loads(request.get_data()))
        return {}
    if name == "reclaim":
        wanted = json.loads(request.get_data())
        patch_spot.reclaim(wanted["ID"], wanted["NoticeSeconds"])
        return {}
    return {
        "state": inspection.state, "inventory": inspection.inventory, "checkpoint": checkpoint.save, "restore": checkpoint.restore,
    }[name]()


@Request.application
def application(request):
    try:
        patch_spot.advance()
        patch_machines.advance()
        if request.path.startswith("/_sandbox/"):
            return Response(json.dumps(control(request)))
        return Response.from_app(aws, request.environ, buffered=True)
    except Exception as crash:
        traceback.print_exc()
        return Response(f"{type(crash).__name__}: {crash}", status=500)


patch_ec2.apply()
gc.freeze()
gc.enable()
logging.getLogger("werkzeug").setLevel(logging.ERROR)
# One request at a time: moto's models are not safe for threads.
server = make_server(sys.argv[1], int(sys.argv[2]), application)
server.service_actions = checkpoint.between_requests
server.serve_forever()
