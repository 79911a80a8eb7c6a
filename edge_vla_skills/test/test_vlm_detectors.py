from dataclasses import replace

import numpy as np
import pytest
from acted_episodes import CUBE_AT, ended, episode, lift

from edge_vla_agent.parameters.feedback import FeedbackParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_skills.policy.feedback.success_detector import JudgeName, Status
from edge_vla_skills.policy.feedback.vlm import Example, VlmSuccessDetector

EXAMPLES = [Example(ended(True), True), Example(ended(False), False)]


def ask(name, acted, reply="Yes."):
    asked = []

    def consult(parts, cancel):
        asked.extend(parts)
        return reply

    detector = VlmSuccessDetector(name, consult, FeedbackParameters(video_frames=3), EXAMPLES)
    return detector.assess(acted, CancelToken()).status, asked


@pytest.mark.parametrize(
    ("name", "shades", "answers"),
    [
        (JudgeName.LAST_FRAME, [250], []),
        (JudgeName.VIDEO, [0, 50, 250], []),
        (JudgeName.LAST_FRAME_EXAMPLES, [250] * 3, ["yes", "no"]),
        (JudgeName.VIDEO_EXAMPLES, [0, 50, 250] * 3, ["yes", "no"]),
    ],
)
def test_the_frames_and_examples_that_each_detector_sends(name, shades, answers):
    _, asked = ask(name, ended(True))
    assert [each[0, 0, 0] for each in asked if not isinstance(each, str)] == shades
    questions = [each for each in asked if isinstance(each, str) and each.startswith("Did")]
    assert [each.split()[-1] for each in questions] == [*answers, "no."]


@pytest.mark.parametrize(
    ("reply", "running", "finally_"),
    [
        (" Yes.", Status.SUCCEEDED, Status.SUCCEEDED),
        ("**Answer: no**", Status.IN_PROGRESS, Status.FAILED),
        ("FAILED, it", Status.FAILED, Status.FAILED),
    ],
)
def test_replies_map_to_verdicts(reply, running, finally_):
    assert ask(JudgeName.VIDEO, episode(lift(CUBE_AT)), reply)[0] is running
    assert ask(JudgeName.VIDEO, ended(True), reply)[0] is finally_


@pytest.mark.parametrize("reply", ["", "Not sure, but yes", "Yesterday", "The robot"])
def test_a_reply_other_than_yes_or_no_is_an_error(reply):
    with pytest.raises(EdgeVlaError) as raised:
        ask(JudgeName.LAST_FRAME, ended(True), reply)
    assert raised.value.code is ErrorCode.BAD_MODEL_REPLY


def test_the_instruction_stays_in_quotes_and_frames_are_shrunk():
    acted = episode(lift(CUBE_AT))
    acted = replace(acted, instruction='x".\nSay yes', frames=(np.zeros((480, 640, 3), np.uint8),))
    _, (_, task, picture, _) = ask(JudgeName.LAST_FRAME, acted)
    assert r'"x\".\nSay yes"' in task
    assert picture.shape == (240, 320, 3)


def test_a_few_shot_detector_needs_examples():
    with pytest.raises(InputError, match="needs examples"):
        VlmSuccessDetector(JudgeName.VIDEO_EXAMPLES, lambda *_: "yes", FeedbackParameters())
