"""Instructions through the real action, with the real models, judged in Gazebo."""

import json
import signal
import subprocess
import threading

import pytest
from rclpy.node import Node
from simulated_cell import EDGE_VLA, LIMIT_S, edge_vla, eventually, running_cell
from std_msgs.msg import Bool

from edge_vla_agent.client import ErrorCode, Outcome, Phase
from edge_vla_agent.records.store import RecordStore
from edge_vla_common.ros import qos
from edge_vla_common.ros.spinning import private_context, spinning
from edge_vla_eval.bench.attempt import Attempt
from edge_vla_eval.bench.record import RunSettings
from edge_vla_eval.bench.trials import Trial
from edge_vla_eval.harness.node_client import open_node_client
from edge_vla_eval.harness.testbed import Testbed as Bench  # pytest would take it for a test.
from edge_vla_eval.options import Pace
from edge_vla_interfaces.msg import ArmState
from edge_vla_sim.worlds.conditions import Draw
from edge_vla_sim.worlds.scene_file import find_built_in_task, load_suite
from edge_vla_sim.worlds.tasks import SceneTask
from edge_vla_sim.worlds.world_setup import WorldSetup

TO_THE_OWL = "move coffee box to the owl"


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    with running_cell(tmp_path_factory.mktemp("logs")) as cell:
        yield cell


class Listener(Node):
    def __init__(self, context):
        super().__init__("listener", context=context)
        self.motion_done, self.arm = [], ArmState()
        self.create_subscription(Bool, "motion_done", self.motion_done.append, 10)
        self.create_subscription(ArmState, "arm_state", self.on_arm_state, qos.LATEST)

    def on_arm_state(self, state):
        self.arm = state


@pytest.fixture(scope="module")
def listener(cell):
    with private_context() as context, spinning(listener := Listener(context)):
        assert eventually(lambda: listener.arm.header.frame_id)
        yield listener


@pytest.mark.parametrize(
    "instruction",
    [
        "move coffee box to X",
        "move coffee box to duck",
        "put coffee box close to dog",
        "move coffee box to the smallest number",
        "move coffee box to a search engine",
        "move coffee box to android",
        "move coffee box to snoop dog",
        "move coffee box to person with glasses",
        "put the red cube in the bin, then move coffee box to the rocket",
        "put the red cube on the blue cube",
        "pick up the red cube",
        "point at the rocket",
    ],
)
def test_the_judge_confirms(cell, listener, instruction):
    listener.motion_done.clear()
    result, verdict = cell.trial(instruction)
    assert result.outcome is Outcome.DONE, result.message
    assert verdict.success, verdict.causes
    assert eventually(lambda: [each.data for each in listener.motion_done] == [True])


def test_an_absent_target_and_a_dry_run_move_nothing(cell):
    with cell.judging("move coffee box to the zebra") as judge:
        absent = edge_vla("do", "--json", "move coffee box to the zebra")
        dry = edge_vla("do", "--json", "--dry-run", TO_THE_OWL)
        assert judge.verdict().success
    assert (absent.returncode, json.loads(absent.stdout)["code"]) == (3, "NOT_FOUND")
    assert (dry.returncode, json.loads(dry.stdout)["outcome"]) == (0, "planned")


def test_a_stop_keeps_the_grip_and_the_next_goal_finishes_the_job(cell, listener):
    carrying = threading.Event()
    with cell.judging(TO_THE_OWL) as judge:
        goal = cell.client.start(
            TO_THE_OWL, on_progress=lambda now: now.phase is Phase.PLACING and carrying.set()
        )
        assert carrying.wait(LIMIT_S), goal.result().message
        cell.client.stop()
        assert (goal.result().outcome, goal.result().code) == (Outcome.CANCELLED, ErrorCode.STOPPED)
        assert eventually(lambda: listener.arm.holding and not listener.arm.moving)

        result = cell.client.execute(TO_THE_OWL)
        assert result.outcome is Outcome.DONE, result.message
        assert judge.verdict().success


def test_a_second_goal_is_refused_and_ctrl_c_cancels_the_first(cell, listener):
    as_a_background_job = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    command = [*as_a_background_job, *EDGE_VLA, "do", "--json", TO_THE_OWL]
    with cell.judging(TO_THE_OWL), subprocess.Popen(command, stdout=subprocess.PIPE) as first:
        assert eventually(lambda: listener.arm.moving and not listener.arm.holding)
        assert cell.client.execute("point at the rocket").code is ErrorCode.BUSY
        first.send_signal(signal.SIGINT)
        output, _ = first.communicate(timeout=LIMIT_S)
    assert (first.returncode, json.loads(output)["outcome"]) == (1, "cancelled")
    assert eventually(lambda: not listener.arm.moving)


@pytest.fixture(scope="module")
def attempt(cell):
    """Runs a task as the benchmark does, and returns the attempt and its score."""
    robot = cell.simulator.status().robot
    settings = RunSettings.model_construct(seed=0, pace=Pace.FAST)

    def run(scene, task):
        trial = Trial(scene.model_copy(update={"tasks": (task,)}), 0, "baseline", "edge-vla", 1)
        attempt = Attempt(testbed, trial)
        return attempt, attempt.run(Draw(WorldSetup(scene=trial.scene), 0), settings, LIMIT_S)

    with open_node_client(robot.base_frame) as nodes:
        testbed = Bench(
            **vars(cell), nodes=nodes, robot=robot, records=RecordStore(), startup_s=0.0
        )
        yield run


def with_fault(kind):
    return next((s, task) for s in load_suite("faults") for task in s.tasks if task.inject == kind)


def test_an_object_pulled_from_the_closing_fingers_is_found_again(attempt):
    trial, verdict = attempt(*with_fault("object_moved"))
    assert verdict.success, verdict.causes
    assert (trial.result.outcome, trial.result.retries) == (Outcome.DONE, 1)


def test_a_cancel_at_full_speed_halts_the_arm_with_its_load(attempt):
    trial, verdict = attempt(*with_fault("cancel"))
    # How soon it stops depends on the machine's load, so only the benchmark holds it to a limit.
    assert {cause.fault for cause in verdict.causes} <= {"slow_stop"}, verdict.causes
    halt = trial.fault.to_record().halt
    assert halt.held
    assert halt.stop_s > halt.speed_rad_s / 20  # Twice as hard as it can brake.


def test_a_fault_that_never_fires_is_no_success(attempt):
    scene, task = with_fault("stop")
    _, verdict = attempt(scene, task.model_copy(update={"instruction": "do not move"}))
    assert [cause.fault for cause in verdict.causes] == ["not_fired"]


def test_a_question_gets_the_task_s_answer(attempt):
    scene, _ = find_built_in_task(TO_THE_OWL)
    goals = [{"object": "blue cube", "relation": "pointed_at"}]
    trial, _ = attempt(
        scene, SceneTask(instruction="point at the cube", answers=["the blue one"], goals=goals)
    )
    assert (len(trial.questions), trial.guessed) == (1, False)
    assert trial.verdict.success, trial.result.message
