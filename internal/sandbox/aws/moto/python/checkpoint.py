"""Saves moto's state and restores it.

moto's models refer to each other and to globals, so they cannot be copied. A checkpoint is instead a process that
waits while a fork of it serves. To restore, the fork exits and another is made. All share the listening socket, so
clients see a delay and no error.
"""

import os
import sys

RESTORE_EXIT = 75
saved = False
pending = None


def save():
    global pending
    pending = serve_from_forks
    return {}


def restore():
    global pending
    if not saved:
        raise RuntimeError("there is no checkpoint")
    pending = lambda: os._exit(RESTORE_EXIT)
    return {}


def serve_from_forks():
    """Returns only in a fork."""
    global saved
    saved = True
    while child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != RESTORE_EXIT:
            sys.exit(f"the process that served exited with {code}")


def between_requests():
    """Runs a pending save or restore, after the response is sent and the connection is closed."""
    global pending
    action, pending = pending, None
    if action:
        action()
