import numpy as np
import pytest
from shapely.geometry import Point, Polygon
from synthetic_table import (
    BLUE,
    GREEN,
    GREY,
    OVERHEAD,
    RED,
    WHITE,
    WOOD,
    Solid,
    arm_over,
    card,
    glyph,
    open_bin,
    photograph,
    pitched,
    render,
    render_posed,
    ring,
    true_mask,
)

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.scene import EntityKind
from edge_vla_perception import perceiver
from edge_vla_perception.cameras.frame import make_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.imaging.polygons import box_corners
from edge_vla_perception.measurement.height_map import height_map_of
from edge_vla_perception.measurement.raised_region import RaisedRegion
from edge_vla_perception.perceiver import Perceiver
from edge_vla_perception.segmentation.raised import _leaning_sides, _merge_sides

both_sensors = pytest.mark.parametrize("noise_seed", [None, 1], ids=["clean", "noisy"])

ASSORTED = [
    card((0.36, -0.25), glyph("3"), 12),
    card((0.36, -0.05), glyph("X", (20, 20, 25), WHITE), -20),
    card((0.36, 0.15), photograph(1), 5),
    card((0.52, 0.28), glyph("Y", (150, 100, 60)), 24),
    Solid((0.52, -0.25), (0.05, 0.07, 0.06), photograph(2), 30),
    Solid((0.52, -0.05), (0.04, 0.04, 0.01), GREEN, 10),
    Solid((0.66, -0.28), (0.05, 0.05, 0.09), BLUE, shape="cylinder"),
    Solid((0.66, 0.25), (0.05, 0.05, 0.05), RED, shape="sphere"),
]


def see(solids, **options):
    return Perceiver().perceive(render(solids, **options), OVERHEAD)


def entity_for(scene, solid):
    return min(
        scene.entities, key=lambda each: np.linalg.norm(each.center_m - solid.to_base[:3, 3])
    )


def assert_found(scene, solids, others=0):
    assert len(scene.entities) == len(solids) + others
    for solid in solids:
        entity = entity_for(scene, solid)
        outline = Point(solid.at).buffer(solid.size[0] / 2)
        if solid.shape == "box":
            corners = box_corners(
                np.array(solid.at), np.radians(solid.yaw_deg), np.array(solid.size)
            )
            outline = Polygon(corners)
        assert entity.kind is (EntityKind.CARD if solid.size[2] < 0.002 else EntityKind.OBJECT)
        assert entity.center_m[:2] == pytest.approx(solid.at, abs=0.002)
        assert entity.top_z_m == pytest.approx(solid.bottom + solid.size[2], abs=0.002)
        assert entity.outline.hausdorff_distance(outline) < 0.0045
        assert entity.outline.exterior.is_ccw
        assert entity.mask.in_image(640, 480)[entity.pixel[::-1]]


@both_sensors
@pytest.mark.parametrize(
    ("table", "light"), [("wood", 0.4), ("wood", 1.5), ("pale", 1), ("dark", 1), ("checked", 1)]
)
def test_cards_and_objects_on_any_table(table, light, noise_seed):
    assert_found(see(ASSORTED, table=table, light=light, noise_seed=noise_seed), ASSORTED)


@pytest.mark.parametrize("table", ["wood", "checked", "pale"])
def test_long_shadows_and_patterns_are_not_entities(table):
    solids = [Solid((0.6, 0.1), (0.08, 0.08, 0.1)), Solid((0.5, -0.1), look=WOOD)]
    assert_found(see(solids, table=table, sun=(1.2, 0, 1), noise_seed=2), solids)


@pytest.mark.parametrize("pitch_deg", [0, -10, 10])
def test_a_pitched_camera_is_corrected_from_the_table(pitch_deg):
    solids = [Solid((0.5, -0.2), yaw_deg=20), card((0.5, 0.2), glyph("2"))]
    scene = see(solids, pose=pitched(pitch_deg), noise_seed=3)
    assert_found(scene, solids)
    assert bool(scene.warnings) == bool(pitch_deg)


@pytest.mark.parametrize(
    ("configured", "remedy"),
    [
        (transform_from_rpy((0.5, 0, 1), np.radians((0, 90, 180))), "optical frame"),
        (pitched(20), "Calibrate"),
        (pitched(0, (0.5, 0, 1.2)), "Calibrate"),
    ],
    ids=["body frame", "tilted", "raised"],
)
def test_a_wrong_camera_pose_is_refused(configured, remedy):
    with pytest.raises(EdgeVlaError, match=remedy) as raised:
        Perceiver().perceive(render([Solid((0.5, 0))]), configured)
    assert raised.value.code == ErrorCode.CAMERA_DRIFT


def test_an_oblique_view_with_no_pose_gets_a_frame_on_the_table():
    pose = pitched(45, (1.1, 0, 0.6))
    solids = [Solid((0.6, -0.15), (0.05, 0.07, 0.06)), card((0.6, 0.1), glyph("5"), 10)]
    scene = Perceiver().perceive(render(solids, pose=pose))
    assert scene.frame_id == perceiver.TABLE_FRAME
    assert_found(
        scene, [Solid((s.at[0] - 1.1, s.at[1]), s.size, yaw_deg=s.yaw_deg) for s in solids]
    )


@pytest.mark.parametrize(
    "solids",
    [
        [card((0.5, 0), glyph("1")), card((0.53, 0.11), glyph("2"))],
        [card((0.5, y), glyph(text)) for y, text in ((-0.11, "1"), (0, "2"), (0.11, "3"))],
        [card((0.5, 0), photograph(3)), card((0.51, 0.124), photograph(4), 20)],
        [card((0.5, 0), glyph("1")), card((0.5, 0.122), glyph("2"))],
        [card((0.5, 0), photograph(5), 10, (0.09, 0.14)), Solid((0.5, 0.097), yaw_deg=10)],
        [Solid((0.5, 0.1)), Solid((0.5, 0.15), look=BLUE)],
        [Solid((0.5, 0.1)), Solid((0.52, 0.15))],
        [Solid((0.5, 0.1)), Solid((0.5, 0.15), (0.05, 0.05, 0.08))],
        [Solid((0.5, y), shape="cylinder") for y in (0.1, 0.15)],
        [Solid((0.5, 0.1)), Solid((0.5, 0.15), look=GREEN, shape="sphere")],
    ],
    ids=[
        "offset cards",
        "flush cards",
        "photographs",
        "close cards",
        "box by a card",
        "flush cubes",
        "like cubes",
        "stepped boxes",
        "cylinders",
        "ball by a cube",
    ],
)
def test_touching_things_are_separated(solids):
    assert_found(see(solids, noise_seed=1), solids)


@both_sensors
def test_stacks_and_things_in_a_bin_have_supports(noise_seed):
    base, top = Solid((0.4, -0.2), (0.08, 0.08, 0.04)), Solid((0.4, -0.2), look=BLUE, bottom=0.04)
    inside = [Solid((0.57, 0.17), (0.04,) * 3, GREEN, 20, bottom=0.005)]
    inside.append(Solid((0.63, 0.23), (0.04,) * 3, shape="sphere", bottom=0.005))
    scene = see([base, top, *inside, *open_bin((0.6, 0.2))], noise_seed=noise_seed)
    assert_found(scene, [base, top, *inside], others=1)
    (container,) = (each for each in scene.entities if each.kind is EntityKind.CONTAINER)
    assert container.size_m == pytest.approx((0.18, 0.18, 0.05), abs=0.005)
    assert [entity_for(scene, each).support_id for each in inside] == [container.id] * 2
    assert entity_for(scene, top).support_id == entity_for(scene, base).id
    assert entity_for(scene, top).size_m[2] == pytest.approx(0.05, abs=0.002)


def test_a_bin_is_one_container_though_depth_misses_stretches_of_its_walls():
    frame = render(open_bin((0.5, 0.0)))
    depth_m = frame.depth_m.copy()
    depth_m[230:254] = depth_m[240, 320]
    depth_m[230:254, :255] = depth_m[230:254, 385:] = frame.depth_m[240, 100]
    scene = Perceiver().perceive(make_frame(frame.rgb, depth_m, frame.lens), OVERHEAD)
    assert [each.kind for each in scene.entities] == [EntityKind.CONTAINER]


def test_a_flush_stack_is_split_by_the_colours_of_its_sides():
    base, top = Solid((0.6, 0.25)), Solid((0.6, 0.25), look=BLUE, bottom=0.05)
    scene = see([base, top])
    assert len(scene.entities) == 2
    assert entity_for(scene, top).support_id == entity_for(scene, base).id


def assert_one_solid(scene, size_m):
    (entity,) = scene.entities
    assert entity.is_solid
    assert sorted(entity.size_m[:2]) == pytest.approx(sorted(size_m[:2]), abs=0.009)
    assert entity.height_m == pytest.approx(size_m[2], abs=0.006)


@pytest.mark.parametrize("at", [(0.62, -0.05), (0.4, 0.25), (0.5, 0.0)])
def test_a_can_with_a_recessed_lid_is_one_object(at):
    body = Solid(at, (0.066, 0.066, 0.095), RED, shape="cylinder")
    lid = Solid(at, (0.062, 0.062, 0.001), (50, 60, 60), shape="cylinder", bottom=0.095)
    lip = ring(at, 0.031, 0.007, WHITE, bottom=0.095)
    assert_one_solid(see([body, lid, *lip]), (0.067, 0.067, 0.102))


@pytest.mark.parametrize("at", [(0.643, 0.284), (0.59, 0.29), (0.56, 0.2)])
def test_a_can_that_sticks_out_of_a_bin_of_its_own_colour_is_a_separate_object(at):
    body = Solid(at, (0.066, 0.066, 0.095), GREY, shape="cylinder", bottom=0.005)
    lip = ring(at, 0.031, 0.007, GREY, bottom=0.1)
    scene = see([*open_bin((0.59, 0.23), side=0.22), body, *lip])
    container, can = sorted(scene.entities, key=lambda each: each.top_z_m)
    assert container.is_hollow
    assert container.top_z_m == pytest.approx(0.05, abs=0.004)
    assert can.center_m[:2] == pytest.approx(at, abs=0.004)
    assert can.top_z_m == pytest.approx(0.104, abs=0.006)


def test_a_block_with_holes_in_its_top_is_one_object():
    rails = [Solid((0.4 + x, 0.1), (0.018, 0.078, 0.05)) for x in (-0.017, 0.017)]
    rungs = [Solid((0.4, 0.1 + y), (0.02, 0.016, 0.05)) for y in (-0.031, 0, 0.031)]
    assert_one_solid(see([*rails, *rungs]), (0.052, 0.078, 0.05))


def test_the_dark_floor_of_a_cup_with_a_piece_of_its_wall_is_not_an_object():
    dark = (30, 8, 8)
    floor = Solid((0.5, 0), (0.042, 0.042, 0.008), dark, shape="cylinder")
    far_wall = Solid((0.518, 0), (0.012, 0.03, 0.07), dark, shape="sphere", bottom=-0.035)
    scene = see([*ring((0.5, 0), 0.027, 0.061, RED), far_wall, floor])
    assert [entity.is_hollow for entity in scene.entities] == [True]


@pytest.mark.parametrize(("upper_look", "count"), [(WHITE, 2), (glyph("i", ink=GREY), 1)])
def test_bands_of_colour_are_a_stack_unless_the_top_is_printed(upper_look, count):
    lower = Solid((0.38, 0.15), (0.04, 0.09, 0.11), (220, 210, 30), 20)
    upper = Solid(lower.at, (0.04, 0.09, 0.065), upper_look, 20, bottom=0.11)
    assert len(see([lower, upper]).entities) == count


@pytest.mark.parametrize(
    ("thickness_m", "count"), [(0.007, 1), (0.03, 0)], ids=["bulge", "neighbour"]
)
def test_a_bulging_side_joins_its_body_but_a_neighbour_does_not(thickness_m, count):
    body = Solid((0.36, 0.05), (0.06, 0.16, 0.21))
    side = Solid((0.38, 0.05), (0.02 + 2 * thickness_m, 0.15, 0.26), bottom=-0.13, shape="sphere")
    height_map = height_map_of(render_posed([body, side]))
    whole = RaisedRegion(height_map, np.flatnonzero(height_map.raised))
    on_side = true_mask([side], [body]).ravel()[whole.pixels]
    assert len(_leaning_sides(whole.subset(~on_side), [whole.subset(on_side)])) == count


@pytest.mark.parametrize(("radius_m", "count"), [(0.039, 1), (0.022, 2)], ids=["wall", "small cup"])
def test_the_dark_lower_wall_of_a_mug_is_not_a_second_container(radius_m, count):
    dark = (30, 8, 8)
    floor = Solid((0.5, 0), (2 * radius_m, 2 * radius_m, 0.008), dark, shape="cylinder")
    scene = see([*ring((0.5, 0), 0.043, 0.08, RED), *ring((0.5, 0), radius_m, 0.04, dark), floor])
    assert [entity.is_hollow for entity in scene.entities] == [True] * count


@both_sensors
@pytest.mark.parametrize("offset", [(0, 0), (0.035, 0.04)])
def test_a_card_that_is_partly_covered_gets_its_whole_outline(offset, noise_seed):
    under = card((0.5, 0.1), glyph("4"), 15)
    box = Solid(tuple(np.add(under.at, offset)), (0.05, 0.07, 0.06), bottom=0.001)
    scene = see([under, box], noise_seed=noise_seed)
    assert_found(scene, [under, box])
    assert entity_for(scene, box).support_id == entity_for(scene, under).id
    assert 0.4 < entity_for(scene, under).visible_fraction < 0.9


def test_a_cards_picture_is_upright_and_reaches_its_edges():
    quarters = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)
    (entity,) = see([card((0.5, 0.1), quarters.repeat(64, 0).repeat(64, 1), 25)]).entities
    assert entity.picture.shape[:2] == pytest.approx((224, 224), abs=3)
    assert np.abs(entity.picture[[8, -8]][:, [8, -8], :3] - quarters.astype(int)).max() < 25
    assert entity.picture[..., 3].mean() > 250
    assert np.degrees(entity.yaw_rad) == pytest.approx(25, abs=1)


def test_the_arm_is_not_an_entity():
    ball, arm = arm_over((0.5, 0.1))
    box = Solid((0.5, -0.2))
    assert_found(Perceiver().perceive(render([box, ball]), OVERHEAD, arm), [box])


@pytest.mark.parametrize("unknown", [0, np.nan, np.inf])
def test_a_hole_in_an_objects_depth_does_not_move_it(unknown):
    box = Solid((0.5, 0.1), (0.057, 0.057, 0.05))
    frame = render([box])
    x, y = Camera(frame.intrinsics, OVERHEAD).project((*box.at, 0.05)).round().astype(int)
    depth = frame.depth_m.copy()
    depth[y - 2 : y + 3, x - 2 : x + 3] = unknown
    assert_found(Perceiver().perceive(make_frame(frame.rgb, depth, frame.lens), OVERHEAD), [box])

    depth[y - 24 : y + 24, x - 24 : x + 24] = unknown
    scene = Perceiver().perceive(make_frame(frame.rgb, depth, frame.lens), OVERHEAD)
    assert [(each.kind, len(each.points_m)) for each in scene.entities] == [(EntityKind.OBJECT, 0)]
    assert "no depth" in scene.warnings[0]


@pytest.mark.parametrize(
    ("depth", "code"),
    [
        (np.zeros((480, 640)), ErrorCode.NO_DEPTH),
        (np.random.default_rng(0).uniform(0.3, 4, (480, 640)), ErrorCode.NO_TABLE),
    ],
)
def test_depth_that_shows_no_table_is_refused(depth, code):
    empty = render([])
    with pytest.raises(EdgeVlaError) as raised:
        Perceiver().perceive(make_frame(empty.rgb, depth, empty.lens))
    assert raised.value.code == code


def test_too_many_things_are_refused(monkeypatch):
    monkeypatch.setattr(perceiver, "MAX_ENTITIES", 3)
    with pytest.raises(EdgeVlaError, match="limit is 3"):
        see(ASSORTED)


def test_a_larger_image_gives_the_same_things():
    lens = Lens(Intrinsics(1280, 720, 1100.0, 1100.0, 639.5, 359.5))
    scene = see(ASSORTED, lens=lens, noise_seed=4)
    assert len(scene.entities) == len(ASSORTED)
    for solid in ASSORTED:
        assert entity_for(scene, solid).center_m == pytest.approx(solid.to_base[:3, 3], abs=0.002)


@pytest.mark.parametrize("rise_m", [0.008, 0.05])
def test_a_table_higher_than_configured_is_reported_where_it_is_seen(rise_m):
    camera = OVERHEAD.copy()
    camera[2, 3] += rise_m  # The rendered table, at z = 0, is this much higher in the base frame.
    scene = Perceiver().perceive(render([Solid((0.5, 0.1))]), camera)
    assert scene.table_z_m == pytest.approx(rise_m, abs=0.001)
    assert scene.entities[0].top_z_m == pytest.approx(rise_m + 0.05, abs=0.002)


def test_the_lowest_row_of_a_boxs_sides_is_no_second_object():
    # Off both axes by the same distance, one row of pixels has one height along two sides.
    box = Solid((0.32, -0.19), (0.05, 0.07, 0.03))
    height_map = height_map_of(render_posed([box]))
    heights_m = np.where(height_map.raised, height_map.height_m, np.inf).ravel()
    is_lowest = heights_m < heights_m.min() + 0.002
    side, body = (
        RaisedRegion(height_map, np.flatnonzero(each))
        for each in (is_lowest, ~is_lowest & np.isfinite(heights_m))
    )
    assert side.is_complete
    assert len(_merge_sides([body, side])) == 1
