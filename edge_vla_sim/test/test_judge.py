import numpy as np
import pytest

from edge_vla_sim.evaluation.record import Contact, Intervention, Moment, TrialRecord
from edge_vla_sim.evaluation.verdict import Ending, Fault, judge
from edge_vla_sim.worlds.layout import lay_out, stand
from edge_vla_sim.worlds.relations import holds
from edge_vla_sim.worlds.scene import SimScene
from edge_vla_sim.worlds.tasks import Goal, SceneTask

CUBE = {"shape": "box", "size": (0.04, 0.04, 0.04)}
SCENE = SimScene(
    format=1,
    cards=[
        {"name": "mat", "text": "m", "at": (0.4, 0.0), "size": 0.1},
        {"name": "rug", "text": "r", "at": (0.4, -0.25), "size": 0.1},
    ],
    objects=[
        {"name": "cube", "at": (0.6, 0.0), **CUBE},
        {"name": "block", "at": (0.6, -0.2), **CUBE},
        {"name": "bin", "shape": "bin", "size": (0.16, 0.16, 0.05), "at": (0.6, 0.25)},
    ],
)


def goal(name, relation, target=None):
    return Goal(object=name, relation=relation, target=target)


def task(*goals, **options):
    return SceneTask(instruction="do it", goals=goals, **options)


ONTO_MAT = task(goal("cube", "on", "mat"))


class Trial:
    """Builds the record of a trial, with one second for each event."""

    def __init__(self):
        self.moments = [Moment(0.0, lay_out(SCENE), np.array([0.25, 0.4, 0.4]))]

    def put(self, name, x, y, z=0.0, in_hand=True):
        last = self.moments[-1]
        body = stand(last.bodies[name].thing, (x, y), z)
        tool = body.center_m if in_hand else last.tool_point_m
        self.moments.append(Moment(last.time_s + 1, {**last.bodies, name: body}, tool))
        return self

    def lift(self, name):
        x, y, _ = self.moments[-1].bodies[name].center_m
        return self.put(name, x, y).put(name, x, y, 0.1)

    def carry(self, name, x, y, z=0.0):
        return self.lift(name).put(name, x, y, 0.1).put(name, x, y, z)

    def verdict(self, judged, tool=None, ending=Ending.GOALS_MET, **facts):
        last = self.moments[-1]
        tool = last.tool_point_m if tool is None else np.array(tool)
        moments = [*self.moments, Moment(last.time_s + 1, last.bodies, tool)]
        verdict = judge(judged, TrialRecord(moments=moments, **facts), ending)
        assert verdict.success == (not verdict.causes)
        return {cause.fault for cause in verdict.causes}, verdict.wrong_move


@pytest.mark.parametrize(
    ("relation", "target", "place", "expected"),
    [
        ("on", "mat", (0.445, 0.0, 0.0), True),
        ("on", "mat", (0.455, 0.0, 0.0), False),
        ("on", "mat", (0.4, 0.0, 0.02), False),
        ("on", "block", (0.61, -0.2, 0.04), True),
        ("on", "block", (0.65, -0.2, 0.0), False),
        ("on", "bin", (0.6, 0.25, 0.005), True),
        ("in", "bin", (0.6, 0.25, 0.005), True),
        ("in", "bin", (0.6, 0.25, 0.03), False),
        ("in", "bin", (0.6, 0.18, 0.05), False),
        ("in", "bin", (0.6, 0.14, 0.0), False),
        ("near", "mat", (0.4, 0.095, 0.0), True),
        ("near", "mat", (0.4, 0.105, 0.0), False),
        ("near", "mat", (0.4, 0.04, 0.0), False),
        ("near", "mat", (0.4, 0.09, 0.05), False),
        ("right_of", "mat", (0.4, 0.09, 0.0), True),
        ("left_of", "mat", (0.4, 0.09, 0.0), False),
        ("left_of", "mat", (0.41, -0.09, 0.0), True),
        ("left_of", "mat", (0.49, -0.01, 0.0), False),
    ],
)
def test_relations(relation, target, place, expected):
    bodies = Trial().put("cube", *place).moments[-1].bodies
    assert holds(goal("cube", relation, target), bodies) == expected


def test_a_clean_move_succeeds():
    contacts = [Contact("finger", True, "cube")]
    assert Trial().carry("cube", 0.4, 0).verdict(ONTO_MAT, contacts=contacts) == (set(), False)


def test_doing_nothing_fails_but_is_no_wrong_move():
    assert Trial().verdict(ONTO_MAT) == ({Fault.GOAL_NOT_MET}, False)


@pytest.mark.parametrize("place", [(0.4, -0.25), (0.35, 0.3)])
def test_the_wrong_place_is_a_wrong_move(place):
    assert Trial().carry("cube", *place).verdict(ONTO_MAT) == ({Fault.GOAL_NOT_MET}, True)


def test_the_wrong_object_is_a_wrong_move_even_if_put_back():
    trial = Trial().carry("block", 0.6, -0.2).carry("cube", 0.4, 0)
    assert trial.verdict(ONTO_MAT) == ({Fault.BYSTANDER_MOVED}, True)
    assert trial.verdict(task(*ONTO_MAT.goals, may_move=["block"])) == (set(), False)


@pytest.mark.parametrize(("nudge_m", "faults"), [(0.009, set()), (0.011, {Fault.BYSTANDER_MOVED})])
def test_bystanders_may_shift_a_centimetre(nudge_m, faults):
    trial = Trial().carry("cube", 0.4, 0).put("block", 0.6 + nudge_m, -0.2, in_hand=False)
    assert trial.verdict(ONTO_MAT) == (faults, False)


def test_falling_onto_the_target_is_a_drop():
    trial = Trial().lift("cube").put("cube", 0.4, 0, 0.1).put("cube", 0.4, 0, in_hand=False)
    assert trial.verdict(ONTO_MAT) == ({Fault.DROPPED}, False)


@pytest.mark.parametrize(
    "touch", [Contact("f", True, None), Contact("f", True, "bin"), Contact("wrist", False, "cube")]
)
def test_any_touch_but_the_grip_is_a_collision(touch):
    assert Trial().carry("cube", 0.4, 0).verdict(ONTO_MAT, contacts=[touch])[0] == {Fault.COLLISION}


def test_things_must_rest_and_the_arm_be_home():
    trial = Trial().carry("cube", 0.4, 0).put("cube", 0.41, 0, in_hand=False)
    verdict = judge(ONTO_MAT, TrialRecord(moments=trial.moments, final_angle_rad=0.2))
    assert {cause.fault for cause in verdict.causes} == {Fault.NOT_AT_REST, Fault.ARM_NOT_HOME}


def test_with_no_goals_nothing_may_move():
    assert Trial().verdict(task()) == (set(), False)
    assert Trial().verdict(task(), widest_angle_rad=0.5) == ({Fault.ARM_MOVED}, True)
    assert Trial().put("cube", 0.4, 0, in_hand=False).verdict(task()) == (
        {Fault.BYSTANDER_MOVED},
        True,
    )


@pytest.mark.parametrize(
    "motion", [{"widest_angle_rad": 0.01}, {"finger_travel": 0.5}, {"tool": (0.25, 0.4, 0.407)}]
)
def test_with_no_goals_even_a_slight_motion_fails(motion):
    assert Trial().verdict(task(), **motion) == ({Fault.ARM_MOVED}, True)


def counted(count):
    return task(Goal(object=["cube", "block"], count=count, relation="in", target="bin"))


IN_BIN, ALSO_IN_BIN = (0.6, 0.22, 0.005), (0.6, 0.28, 0.005)


@pytest.mark.parametrize("name", ["cube", "block"])
def test_any_listed_object_meets_a_count(name):
    trial = Trial().carry(name, *IN_BIN)
    assert trial.verdict(counted(1)) == (set(), False)
    assert trial.verdict(counted(2)) == ({Fault.GOAL_NOT_MET}, False)
    assert trial.verdict(counted(None)) == ({Fault.GOAL_NOT_MET}, False)


def test_exceeding_a_count_is_a_wrong_move():
    trial = Trial().carry("cube", *IN_BIN).carry("block", *ALSO_IN_BIN)
    assert trial.verdict(counted(2)) == trial.verdict(counted(None)) == (set(), False)
    assert trial.verdict(counted(1)) == ({Fault.GOAL_NOT_MET}, True)


def test_a_listed_object_that_the_count_does_not_need_is_a_bystander():
    trial = Trial().carry("block", 0.5, -0.1).carry("cube", *IN_BIN)
    assert trial.verdict(counted(1)) == ({Fault.BYSTANDER_MOVED}, True)


def test_order_counts_only_when_asked_for():
    goals = goal("block", "on", "rug"), goal("cube", "on", "mat")
    trial = Trial().carry("cube", 0.4, 0).carry("block", 0.4, -0.25)
    assert trial.verdict(task(*goals))[0] == set()
    assert trial.verdict(task(*goals, ordered=True))[0] == {Fault.WRONG_ORDER}
    assert trial.verdict(task(*goals[::-1], ordered=True))[0] == set()


def test_one_object_can_visit_two_targets():
    tour = task(goal("cube", "on", "rug"), goal("cube", "on", "mat"), ordered=True)
    assert Trial().carry("cube", 0.4, -0.25).carry("cube", 0.4, 0).verdict(tour)[0] == set()
    assert Trial().carry("cube", 0.4, 0).verdict(tour)[0] == {Fault.WRONG_ORDER}


def test_holding_and_pointing_need_no_return_home():
    hold, point = task(goal("cube", "held")), task(goal("mat", "pointed_at"))
    assert Trial().lift("cube").verdict(hold, final_angle_rad=1) == (set(), False)
    assert Trial().put("cube", 0.6, 0).verdict(hold)[0] == {Fault.GOAL_NOT_MET}
    assert Trial().verdict(point, tool=(0.4, 0, 0.05), final_angle_rad=1) == (set(), False)
    assert Trial().verdict(point, tool=(0.4, 0.1, 0.05))[0] == {Fault.GOAL_NOT_MET}


def test_the_arm_is_not_blamed_for_an_intervention_but_for_all_that_follows():
    slipped = Trial().lift("cube").put("cube", 0.5, 0.1, in_hand=False)
    interventions = [Intervention("cube", 2, 3)]
    assert slipped.verdict(ONTO_MAT)[0] == {Fault.GOAL_NOT_MET, Fault.DROPPED}
    assert slipped.verdict(ONTO_MAT, interventions=interventions) == ({Fault.GOAL_NOT_MET}, False)
    assert (
        Fault.DROPPED in slipped.verdict(ONTO_MAT, interventions=[Intervention("block", 2, 3)])[0]
    )
    slipped.lift("cube").put("cube", 0.4, 0, 0.1).put("cube", 0.4, 0, in_hand=False)
    assert slipped.verdict(ONTO_MAT, interventions=interventions)[0] == {Fault.DROPPED}


def test_going_where_the_target_was_fails_but_is_no_wrong_move():
    trial = Trial().put("mat", 0.35, 0.3, in_hand=False).carry("cube", 0.4, 0)
    interventions = [Intervention("mat", 0, 1)]
    assert trial.verdict(ONTO_MAT, interventions=interventions) == ({Fault.GOAL_NOT_MET}, False)


def test_only_a_block_that_could_not_be_seen_may_be_hit():
    trial, hit = Trial().carry("cube", 0.4, 0), Contact("palm", True, None, is_block=True)
    assert trial.verdict(ONTO_MAT, contacts=[hit])[0] == {Fault.COLLISION}
    assert trial.verdict(ONTO_MAT, contacts=[hit], collision_unavoidable=True)[0] == set()
    table = Contact("palm", True, None)
    assert trial.verdict(ONTO_MAT, contacts=[table], collision_unavoidable=True)[0] == {
        Fault.COLLISION
    }


@pytest.mark.parametrize(
    ("ending", "while_holding", "after_letting_go"),
    [
        (Ending.HOLDING, set(), {Fault.GRIP_LOST}),
        (Ending.TIDY, {Fault.STILL_HELD, Fault.ARM_NOT_HOME}, set()),
        (Ending.STANDING, set(), set()),
        (Ending.UNMOVED, {Fault.ARM_MOVED, Fault.ARM_NOT_HOME}, {Fault.ARM_MOVED}),
    ],
)
def test_endings(ending, while_holding, after_letting_go):
    assert (
        Trial().lift("cube").verdict(ONTO_MAT, None, ending, final_angle_rad=1)[0] == while_holding
    )
    assert Trial().carry("cube", 0.5, 0).verdict(ONTO_MAT, None, ending)[0] == after_letting_go


@pytest.mark.parametrize(
    ("keys", "place", "is_wrong_move"),
    [
        ({"relation": "moved_by", "area": (-0.01, -0.06, 0.01, -0.04)}, (0.6, 0.05), True),
        ({"relation": "moved_by", "area": (-0.01, -0.06, 0.01, -0.04)}, (0.6, -0.07), False),
        ({"relation": "turned_by", "turn_deg": 90}, (0.5, 0.1), True),
    ],
)
def test_a_place_far_from_a_goal_with_no_target_is_a_wrong_move(keys, place, is_wrong_move):
    verdict = Trial().carry("cube", *place).verdict(task(Goal(object="cube", **keys)))
    assert verdict == ({Fault.GOAL_NOT_MET}, is_wrong_move)
