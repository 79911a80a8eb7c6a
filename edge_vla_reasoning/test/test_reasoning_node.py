import os
import queue
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from vlm_mock_server import MockServer

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ErrorCode
from edge_vla_common.ros import names
from edge_vla_reasoning.backends.drawn_scene import Figure, draw_scene
from edge_vla_reasoning.backends.generative.reasoner import GenerativeReasoner

pytest.importorskip("rclpy")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node
from rclpy.parameter import Parameter

from edge_vla_common.ros import primitives, qos
from edge_vla_common.ros.calls import ActionCaller, ServiceCaller
from edge_vla_common.ros.conversions import scene_to_message
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_interfaces.action import Consult, Embed, Ground, Query
from edge_vla_interfaces.msg import Scene
from edge_vla_reasoning.node import ReasoningNode

SCENE = scene_to_message(draw_scene([Figure((200, 150), 60, "red", "circle")]))
POINT = {"task": "POINT", "object_px": [201, 149]}
BRING_UP = (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE)


@contextmanager
def running(*script, model="qwen2.5-vl-3b-vllm"):
    with MockServer(*script) as mock, private_context() as context:
        options = {"context": context, "namespace": f"test_{os.getpid()}_{time.monotonic_ns()}"}
        overrides = [Parameter("model", value=model), Parameter("endpoint", value=mock.endpoint)]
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


def test_it_prepares_and_grounds_while_active_and_releases_the_model_in_cleanup(monkeypatch):
    events, close = queue.Queue(), GenerativeReasoner.close
    monkeypatch.setattr(GenerativeReasoner, "prepare", lambda _, s, c: events.put(len(s.entities)))
    monkeypatch.setattr(GenerativeReasoner, "close", lambda self: events.put(close(self)))
    with running(POINT, "[]") as rig:
        assert rig.ground().code == ErrorCode.NOT_READY
        assert rig.change(*BRING_UP)
        assert events.get(timeout=30) == 1
        assert rig.ground(" ").code == ErrorCode.INVALID_INPUT
        assert list(rig.ground().steps[0].object_px) == [200, 150]
        absent = rig.ground()
        assert (absent.code, list(absent.model_replies)) == (ErrorCode.NOT_FOUND, ["[]"])
        assert rig.change(Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_CLEANUP)
        while events.get(timeout=30) is not None:
            pass
        assert rig.ground().code == ErrorCode.NOT_READY


def test_a_cancel_ends_the_goal_while_the_model_is_still_thinking():
    cancel, release = CancelToken(), threading.Event()

    def slow(_):
        cancel.cancel()
        release.wait(60)
        return POINT

    with running(slow) as rig:
        assert rig.change(*BRING_UP)
        result = rig.ground(cancel=cancel)
        release.set()
    assert (result.code, len(result.steps)) == (ErrorCode.CANCELLED, 0)


def test_a_model_that_cannot_load_fails_configure_and_none_takes_its_place():
    with running(POINT, model="no-such-model") as rig:
        assert not rig.change(Transition.TRANSITION_CONFIGURE)
        assert rig.ground().code == ErrorCode.NOT_READY


def picture(level, encoding="rgb8"):
    return primitives.image_to_message(np.full((56, 84, 3), level, np.uint8), encoding)


def test_it_serves_queries_and_consultations():
    with running({"1": "circle card"}, "yes") as rig:
        describe = Query.Goal(kind="describe", scene=SCENE)
        assert rig.send(describe).code == ErrorCode.NOT_READY
        assert rig.change(*BRING_UP)
        told = rig.send(describe)
        assert (list(told.entity_ids), told.labels, told.colours) == ([1], ["circle card"], ["red"])
        assert told.answer == "I see a circle card."

        pictures, schema = [picture(10), picture(20)], '{"type": "string"}'
        goal = Consult.Goal(texts=["Before", "", "Done?"], pictures=pictures, schema=schema)
        assert rig.send(goal).reply == "yes"
        sent = [part if isinstance(part, str) else part.max() for part in rig.asked[-1].parts]
        assert (sent, rig.asked[-1].schema) == (["Before", 10, 20, "Done?"], {"type": "string"})

        for bad in (
            Query.Goal(kind="guess", scene=SCENE),
            Query.Goal(kind="find", text=" ", scene=SCENE),
            Consult.Goal(texts=["Done?"], pictures=pictures),
            Consult.Goal(texts=[""]),
            Consult.Goal(texts=["Done?"], schema='{"type": 3}'),
            Consult.Goal(texts=["Done?"], max_tokens=10**6),
            Embed.Goal(pictures=[picture(0, "bgr8")]),
            Embed.Goal(texts=["a"] * 1000),
        ):
            assert rig.send(bad).code == ErrorCode.INVALID_INPUT
        assert len(rig.asked) == 2


def test_with_a_generative_model_it_loads_siglip_to_embed():
    pytest.importorskip("torch")
    pytest.importorskip("rapidocr")
    with running("") as rig:
        assert rig.change(*BRING_UP)
        texts = ["a red circle", "a fox"]
        result = rig.send(Embed.Goal(texts=texts, pictures=[SCENE.entities[0].picture]))
    circle, fox, card = vectors = np.reshape(result.vectors, (3, result.dimensions))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-3)
    assert card @ circle > card @ fox
    assert "siglip2" in result.model
