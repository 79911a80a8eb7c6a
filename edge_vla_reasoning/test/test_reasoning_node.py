import queue
import threading

import numpy as np
import pytest

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import ErrorCode
from edge_vla_reasoning.backends.generative.reasoner import GenerativeReasoner

pytest.importorskip("rclpy")

from lifecycle_msgs.msg import Transition
from running_node import BRING_UP, POINT, SCENE, running

from edge_vla_common.ros import primitives
from edge_vla_interfaces.action import Consult, Embed, Query


def test_it_prepares_and_grounds_while_active_and_releases_the_model_in_cleanup(monkeypatch):
    events, close = queue.Queue(), GenerativeReasoner.close
    monkeypatch.setattr(GenerativeReasoner, "prepare", lambda _, s, c: events.put(len(s.entities)))
    monkeypatch.setattr(GenerativeReasoner, "close", lambda self: events.put(close(self)))
    with running(POINT, "[]", {"1": "ring"}) as rig:
        assert rig.ground().code == ErrorCode.NOT_READY
        assert rig.change(*BRING_UP)
        assert events.get(timeout=30) == 1
        assert rig.ground(" ").code == ErrorCode.INVALID_INPUT
        assert list(rig.ground().steps[0].object_px) == [200, 150]
        absent = rig.ground()
        assert (absent.code, absent.model_replies[1]) == (ErrorCode.NOT_FOUND, "[]")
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
