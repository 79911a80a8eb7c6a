"""Runs the real reasoning node against a scripted model server."""

import os
import time
from contextlib import contextmanager
from types import SimpleNamespace

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from rclpy.parameter import Parameter
from vlm_mock_server import MockServer

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.ros import names, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
from edge_vla_common.ros.conversions import scene_to_message
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_interfaces.action import Consult, Embed, Ground, Query
from edge_vla_interfaces.msg import Scene
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.node import ReasoningNode

SCENE = scene_to_message(draw_scene([Figure((200, 150), 60, "red", "circle")]))
POINT = {"things": [{"label": "circle", "point_2d": [201, 149]}]}
BRING_UP = (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE)


@contextmanager
def running(*script, **parameters):
    with MockServer(*script) as mock, private_context() as context:
        options = {"context": context, "namespace": f"test_{os.getpid()}_{time.monotonic_ns()}"}
        parameters = {"model": "qwen2.5-vl-3b-vllm", "endpoint": mock.endpoint} | parameters
        overrides = [Parameter(name, value=value) for name, value in parameters.items()]
        node, caller = ReasoningNode(parameter_overrides=overrides, **options), Node("c", **options)
        lifecycle = ServiceCaller(caller, ChangeState, "reasoning/change_state")
        action = ActionCaller(caller, Ground, names.GROUND_ACTION)
        others = {
            Query.Goal: ActionCaller(caller, Query, names.QUERY_ACTION),
            Embed.Goal: ActionCaller(caller, Embed, names.EMBED_ACTION),
            Consult.Goal: ActionCaller(caller, Consult, names.CONSULT_ACTION),
        }
        caller.create_publisher(Scene, names.SCENE_TOPIC, qos.LATEST).publish(SCENE)

        def change(*transitions):
            requests = [ChangeState.Request(transition=Transition(id=each)) for each in transitions]
            return all(lifecycle.call(request, 60).success for request in requests)

        def ground(instruction="point at the circle", cancel=None):
            goal = Ground.Goal(instruction=instruction, scene=SCENE)
            return action.call(goal, 60, cancel or CancelToken())

        def send(goal):
            return others[type(goal)].call(goal, 120, CancelToken())

        with spinning(node, caller):
            yield SimpleNamespace(change=change, ground=ground, send=send, asked=mock.asked)
        node.unload()
