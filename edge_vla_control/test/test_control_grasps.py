"""The geometry of grasps and placements."""

import numpy as np
import pytest
from control_rig import profile_of
from control_scenes import CAMERA, WALL_M, arc, card, grasp_request, scene_of, thing
from shapely.geometry import Point

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.plan import Relation
from edge_vla_control.grasping.antipodal import AntipodalGraspGenerator
from edge_vla_control.grasping.destination import Destination
from edge_vla_control.grasping.placements import PlacementFinder
from edge_vla_control.grasping.proposals import propose_grasps

GRIPPER = profile_of("ur5").gripper
HERE, THERE = (0.45, -0.2), (0.55, 0.2)
BOX = thing(1, HERE)


def find_grasps(scene, entity):
    return propose_grasps(AntipodalGraspGenerator(), grasp_request(scene, entity, GRIPPER))


def best_grasp(*entities):
    return find_grasps(scene_of(*entities), entities[0])[0]


def closing_yaw(grasp):
    return np.arctan2(grasp.tool_to_base[1, 1], grasp.tool_to_base[0, 1])


def placed(relation, target, *others, held=BOX):
    scene = scene_of(held, target, *others)
    finder = PlacementFinder(scene, held, Destination(relation, target, "there"), GRIPPER)
    placement = next(finder.placements(best_grasp(held)), None)
    return placement and placement.entity


@pytest.mark.parametrize("yaw", [0.0, 0.4, -1.1, 2.5])
def test_a_box_is_gripped_across_its_narrow_side(yaw):
    grasp = best_grasp(thing(1, HERE, yaw=yaw))
    assert abs(np.sin(closing_yaw(grasp) - yaw)) < 0.02
    assert grasp.width_m == pytest.approx(0.05, abs=0.001)
    assert grasp.tip_m[:2] == pytest.approx(HERE, abs=0.001)


@pytest.mark.parametrize("span_deg", [80, 110, 170])
@pytest.mark.parametrize("yaw", [0.0, 0.7, -2.0])
def test_an_arc_is_gripped_across_its_body(yaw, span_deg):
    radius_m, center_m = 0.1, np.array([0.45, -0.1])
    banana = arc(1, center_m, radius_m, span_deg, yaw)
    grasps = find_grasps(scene_of(banana), banana)
    for grasp in grasps:
        outward_m = grasp.tip_m[:2] - center_m
        assert np.linalg.norm(outward_m) == pytest.approx(radius_m, abs=0.004)
        assert abs(np.sin(closing_yaw(grasp) - np.arctan2(*outward_m[::-1]))) < 0.35
        assert grasp.width_m == pytest.approx(0.036, abs=0.006)
    middle_m = center_m + radius_m * np.array([np.cos(yaw), np.sin(yaw)])
    assert np.linalg.norm(grasps[0].tip_m[:2] - middle_m) < 0.02


def test_a_ball_is_gripped_only_past_its_equator():
    ball = thing(1, HERE, (0.05,) * 3, "sphere")
    assert all(g.tip_m[2] < 0.025 for g in find_grasps(scene_of(ball), ball))


def test_the_fingertips_clear_what_a_low_thing_lies_on():
    base = thing(2, HERE, (0.1, 0.1, 0.05))
    assert best_grasp(thing(1, HERE, (0.04, 0.04, 0.012))).tip_m[2] == pytest.approx(0.004)
    stacked = thing(1, HERE, (0.04, 0.04, 0.012), on=base)
    assert best_grasp(stacked, base).tip_m[2] == pytest.approx(0.054)


def test_a_washer_is_gripped_without_bringing_the_fingertips_closer_to_the_table():
    washer = thing(1, HERE, (0.03, 0.03, 0.006), "cylinder")
    assert best_grasp(washer).tip_m[2] == pytest.approx(0.004)
    with pytest.raises(EdgeVlaError, match="too flat"):
        best_grasp(thing(1, HERE, (0.03, 0.03, 0.005), "cylinder"))


def test_the_palm_clears_a_tall_thing():
    grasp = best_grasp(thing(1, HERE, (0.05, 0.05, 0.2), "cylinder"))
    assert grasp.tip_m[2] + GRIPPER.finger.length_m > 0.205


def test_a_neighbour_turns_the_grasp_and_two_narrow_the_opening():
    beside = thing(2, (0.505, -0.2))
    assert best_grasp(BOX, beside).width_m == pytest.approx(0.07, abs=0.001)
    long = thing(1, HERE, (0.04, 0.12, 0.04))
    walls = [thing(i, (0.45 + x, -0.2), (0.02, 0.2, 0.05)) for i, x in ((2, 0.048), (3, -0.048))]
    assert 0.04 < best_grasp(long, *walls).opening_m < best_grasp(long).opening_m


@pytest.mark.parametrize(
    ("entities", "reason"),
    [
        ([thing(1, HERE, (0.1, 0.12, 0.05))], "100 mm wide"),
        ([card(1, HERE)], "too flat"),
        ([BOX, thing(2, HERE, (0.03,) * 3, on=BOX)], "rests on"),
        ([BOX, thing(2, (0.505, -0.2)), thing(3, (0.45, -0.125))], "no room"),
    ],
)
def test_what_cannot_be_gripped_is_refused_with_the_reason(entities, reason):
    with pytest.raises(EdgeVlaError, match=reason) as caught:
        best_grasp(*entities)
    assert caught.value.code is ErrorCode.NOT_GRASPABLE


def test_on_a_free_card_is_its_middle():
    entity = placed(Relation.ON, card(2, THERE, 0.3))
    assert entity.center_m[:2] == pytest.approx(THERE, abs=1e-6)
    assert entity.bottom_z_m == pytest.approx(0.001)


def test_on_a_partly_taken_card_is_its_free_part():
    target, other = card(2, THERE), thing(3, (0.55, 0.23), (0.04,) * 3)
    entity = placed(Relation.ON, target, other)
    assert target.outline.contains(Point(entity.center_m[:2]))
    assert entity.outline.distance(other.outline) >= 0.004


def test_a_covered_card_has_no_room():
    assert placed(Relation.ON, card(2, THERE), thing(3, THERE, (0.1, 0.1, 0.05))) is None


def test_on_an_object_is_on_its_top_but_not_on_a_ball():
    assert placed(Relation.ON, thing(2, THERE, (0.05,) * 3)).bottom_z_m == pytest.approx(0.05)
    with pytest.raises(EdgeVlaError, match="not flat"):
        placed(Relation.ON, thing(2, THERE, (0.05,) * 3, "sphere"))


@pytest.mark.parametrize("relation", [Relation.IN, Relation.ON])
def test_a_long_thing_is_turned_to_fit_a_container(relation):
    container = thing(2, THERE, (0.17, 0.11, 0.04), "bin", yaw=0.2)
    entity = placed(relation, container, held=thing(1, HERE, (0.03, 0.13, 0.03)))
    assert container.outline.buffer(-WALL_M).contains(entity.outline)
    assert entity.bottom_z_m == pytest.approx(WALL_M)


def test_a_bin_takes_several_cubes():
    container, inside = thing(2, THERE, (0.18, 0.18, 0.05), "bin"), []
    for entity_id in range(3, 7):
        cube = thing(entity_id, HERE, (0.04,) * 3)
        inside.append(placed(Relation.IN, container, *inside, held=cube))
        assert inside[-1].support_id == 2


@pytest.mark.parametrize("target", [card(2, THERE, 0.4), thing(2, THERE, (0.05,) * 3, "cylinder")])
@pytest.mark.parametrize(
    ("relation", "side"), [(Relation.NEAR, 0), (Relation.LEFT_OF, -1), (Relation.RIGHT_OF, 1)]
)
def test_beside_is_close_and_on_the_side_that_the_camera_sees(target, relation, side):
    entity = placed(relation, target)
    assert 0.005 < entity.outline.distance(target.outline) < 0.02
    assert entity.bottom_z_m == pytest.approx(0.0)
    across, down = CAMERA.project(entity.center_m) - CAMERA.project(target.center_m)
    assert not side or side * across > abs(down)


def first_placement(held, destination, *others):
    scene = scene_of(held, *others)
    finder = PlacementFinder(scene, held, destination, GRIPPER)
    grasps = find_grasps(scene, held)
    return next(each.entity for grasp in grasps for each in finder.placements(grasp))


@pytest.mark.parametrize("yaw", [0.0, 0.4])
def test_a_whole_table_is_packed_into_a_bin(yaw):
    container = thing(9, THERE, (0.18, 0.18, 0.05), "bin", yaw=yaw)
    forms = [
        ((0.05,) * 3, "box"),
        ((0.045,) * 3, "sphere"),
        ((0.03, 0.06, 0.04), "box"),
        ((0.04,) * 3, "box"),
        ((0.04, 0.04, 0.06), "cylinder"),
        ((0.04,) * 3, "sphere"),
    ]
    things = [thing(i + 1, (0.3, 0.12 * i - 0.4), *form, yaw=i) for i, form in enumerate(forms)]
    destination = Destination(Relation.IN, container, is_one_of_many=True)
    for _ in forms:
        things.append(first_placement(things.pop(0), destination, container, *things))
    for each in things:
        assert each.bottom_z_m == pytest.approx(WALL_M)
        assert container.outline.buffer(-WALL_M).contains(each.outline)
        assert not any(each.outline.intersects(e.outline) for e in things if e is not each)


def test_a_thing_is_set_aside_with_room_around_it():
    base, mat = thing(2, HERE), card(3, (0.45, -0.05))
    cover = thing(1, HERE, (0.04,) * 3, on=base)
    entity = first_placement(cover, Destination(Relation.ASIDE, spot_m=HERE), base, mat)
    assert (entity.support_id, entity.bottom_z_m) == (0, pytest.approx(0.0))
    assert min(entity.outline.distance(each.outline) for each in (base, mat)) > 0.05


@pytest.mark.parametrize("under", [card(2, THERE), thing(2, THERE, (0.06,) * 3)])
def test_a_thing_goes_to_a_spot_on_whatever_is_there(under):
    entity = first_placement(BOX, Destination(Relation.AT_PLACE_OF, spot_m=THERE), under)
    assert entity.center_m[:2] == pytest.approx(THERE)
    assert (entity.support_id, entity.bottom_z_m) == (2, pytest.approx(under.top_z_m))
