import json
import queue
import threading
from dataclasses import replace

import numpy as np
import pytest
from acted_episodes import CUBE_AT, HOME_M, MAT_AT, arm_at, carry, ended, episode, frame

from edge_vla_agent.parameters import Tolerances
from edge_vla_agent.parameters.feedback import FeedbackParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_skills.policy.feedback import episode_files as files
from edge_vla_skills.policy.feedback.attempt import monitor
from edge_vla_skills.policy.feedback.episode import MAX_FRAMES, EpisodeBuffer
from edge_vla_skills.policy.feedback.geometric import GeometricSuccessDetector
from edge_vla_skills.policy.feedback.success_detector import Assessment, JudgeName, Status

GEOMETRIC = GeometricSuccessDetector(FeedbackParameters(), Tolerances())
LIMIT_S = 30


def test_the_frames_kept_are_few_evenly_spread_and_end_with_the_newest():
    buffer = EpisodeBuffer(episode([]))
    for number in range(250):
        buffer.add(number, arm_at(HOME_M), frame(number))
        assert len(buffer.so_far().frames) <= MAX_FRAMES
    *shades, newest = (int(each[0, 0, 0]) for each in buffer.so_far().frames)
    assert (shades[0], newest, len(buffer.so_far().arm_samples)) == (0, 249, 250)
    assert buffer.so_far().frame_times_s == (*shades, newest)
    assert len(set(np.diff(shades))) == 1


def test_a_hanging_detector_blocks_neither_the_policy_nor_another_detector():
    is_thinking, reports = threading.Event(), queue.SimpleQueue()

    class Hanging:
        name = JudgeName.VIDEO

        def assess(self, episode, cancel):
            is_thinking.set()
            cancel.wait(LIMIT_S)
            return Assessment(Status.FAILED, "Too late.")

    buffer, (first, *rest) = EpisodeBuffer(episode([])), carry(CUBE_AT, MAT_AT)
    with monitor(buffer, [Hanging(), GEOMETRIC], 0.01, lambda *report: reports.put(report[-1])):
        buffer.add(0.0, first)
        assert is_thinking.wait(LIMIT_S)
        assert reports.get(timeout=LIMIT_S).status is Status.IN_PROGRESS
        for arm in rest:
            buffer.add(1.0, arm)
        assert reports.get(timeout=LIMIT_S).status is Status.SUCCEEDED
    assert reports.empty()


def test_a_failing_detector_gives_no_verdict():
    class Broken:
        name = JudgeName.VIDEO

        def assess(self, episode, cancel):
            raise EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "The server is gone.")

    buffer, reports = EpisodeBuffer(episode([])), queue.SimpleQueue()
    buffer.add(0.0, arm_at(HOME_M))
    with monitor(buffer, [Broken()], 0.01, lambda *report: reports.put(report[-1])):
        said = reports.get(timeout=LIMIT_S)
    assert (said.status, said.reason) == (Status.IN_PROGRESS, "No verdict: The server is gone.")


@pytest.mark.parametrize("success", [True, False])
def test_a_stored_episode_is_judged_as_the_live_one_was(tmp_path, success):
    live = ended(success)
    files.save_episode(live, tmp_path / "one")
    stored = files.load_episode(tmp_path / "one")
    assert GEOMETRIC.assess(stored, CancelToken()) == GEOMETRIC.assess(live, CancelToken())
    assert np.abs(np.array(stored.frames, int) - live.frames).max() <= 2
    assert stored.after.scene.image[0, 0, 0] == 250


def test_frame_times_are_stored_and_are_optional_in_the_file(tmp_path):
    live = ended(True)
    times_s = tuple(each.time_s for each in live.arm_samples)
    files.save_episode(replace(live, frame_times_s=times_s), tmp_path / "one")
    assert files.load_episode(tmp_path / "one").frame_times_s == times_s

    path = tmp_path / "one" / files.EPISODE_FILE
    data = json.loads(path.read_text())
    del data["frame_times_s"]
    path.write_text(json.dumps(data))
    stored = files.load_episode(tmp_path / "one")
    assert (stored.frame_times_s, len(stored.frames)) == ((), len(live.frames))


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("episode.json", '{"format": 2}', "has format 2"),
        ("episode.json", '{"format": 1, "ins', "is damaged"),
        ("episode.json", "[]", "holds no JSON object"),
        ("frame-0.jpg", "", "frame-0.jpg is missing or damaged"),
    ],
)
def test_a_damaged_episode_gives_a_clear_error(tmp_path, name, content, problem):
    files.save_episode(ended(True), tmp_path / "one")
    (tmp_path / "one" / name).write_text(content)
    with pytest.raises(InputError, match=problem):
        files.load_episode(tmp_path / "one")


def test_the_oldest_episodes_are_deleted_unless_labelled(tmp_path):
    labelled = files.keep_episode(ended(True), tmp_path, 2)
    (labelled / files.LABEL_FILE).write_text("{}")
    kept = [files.keep_episode(ended(True), tmp_path, 2) for _ in range(3)]
    assert sorted(tmp_path.iterdir()) == [labelled, *kept[1:]]


def test_examples_alternate_and_need_both_outcomes(tmp_path):
    for name, success in zip("abcd", (False, False, True, False), strict=True):
        files.save_episode(ended(success), tmp_path / name)
        label = json.dumps({"format": 1, "success": success})
        (tmp_path / name / files.LABEL_FILE).write_text(label)
    folders = files.labelled_folders(tmp_path)
    assert [each.name for each in files.choose_examples(folders, 2)] == ["c", "a"]
    with pytest.raises(InputError, match="there are 1 and 3"):
        files.choose_examples(folders, 4)
