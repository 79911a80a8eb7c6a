"""What the tests that use ROS share."""

import time
import uuid

DEADLINE_S = 60.0


def private_namespace():
    return f"/test_{uuid.uuid4().hex}"


def eventually(condition):
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value
