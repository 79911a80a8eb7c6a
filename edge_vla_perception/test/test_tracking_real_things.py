"""Supports, and ids that last when things turn over or the segmenter changes its mind."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from household_things import OBLIQUE, Watcher, ball, bottle, mug, true_masks, turned
from synthetic_table import (
    BLUE,
    GREEN,
    OVERHEAD,
    RED,
    WHITE,
    Solid,
    card,
    open_bin,
    photograph,
    render,
    render_posed,
)

from edge_vla_common.scene_analysis import stacking
from edge_vla_common.scene_analysis.flush_cubes import cube_counts
from edge_vla_perception.measurement.height_map import height_map_of
from edge_vla_perception.perceiver import Perceiver
from edge_vla_perception.segmentation.thin import find_thin_entities

both_views = pytest.mark.parametrize("pose", [OVERHEAD, OBLIQUE], ids=["above", "oblique"])
BOX = [Solid((0.5, 0.1), (0.08, 0.1, 0.04), BLUE)]


def supports(scene):
    return [each.support_id for each in scene.entities if each.support_id]


@both_views
def test_a_board_that_leans_on_a_box_rests_on_it_and_has_a_tilted_box(pose):
    board = turned(Solid((0.5, -0.0075), (0.05, 0.16, 0.015), GREEN), (17, 0, 0), 0.0306)
    watcher = Watcher(pose)
    scene = watcher.show(BOX, [board])
    upper = watcher.at(*board.at)
    assert stacking.entities_on(watcher.at(0.5, 0.1), scene) == [upper]
    assert np.degrees(np.arccos(upper.rotation[2, 2])) == pytest.approx(17, abs=2)
    assert upper.size_m == pytest.approx((0.16, 0.05, 0.015), abs=0.007)
    assert upper.bottom_z_m == pytest.approx(0, abs=0.002)


@both_views
def test_a_bar_rests_on_both_blocks_that_it_crosses(pose):
    blocks = [[Solid((0.5, y), (0.09, 0.03, 0.025), BLUE)] for y in (-0.05, 0.05)]
    watcher = Watcher(pose)
    scene = watcher.show(*blocks, [Solid((0.5, 0), (0.02, 0.18, 0.015), bottom=0.025)])
    bar = watcher.at(0.5, 0)
    assert bar.bottom_z_m == pytest.approx(0.025, abs=0.004)
    assert all(stacking.entities_on(watcher.at(0.5, y), scene) == [bar] for y in (-0.05, 0.05))


def test_a_beam_over_an_open_gap_rests_on_the_posts_that_it_hides_the_tops_of():
    posts = [[Solid((0.5, y), (0.03, 0.03, 0.08), BLUE)] for y in (-0.08, 0.08)]
    watcher = Watcher(OBLIQUE)
    scene = watcher.show(*posts, [Solid((0.5, 0), (0.03, 0.2, 0.03), bottom=0.08)])
    beam = watcher.at(0.5, 0)
    assert all(stacking.entities_on(watcher.at(0.5, y), scene) == [beam] for y in (-0.08, 0.08))


HOOK = [Solid((0.5, 0.05), (0.14, 0.02, 0.015)), Solid((0.44, 0.0), (0.02, 0.12, 0.015))]
NEIGHBOURS = {
    "a taller box that touches": (BOX, [Solid((0.5, 0.025), (0.05, 0.05, 0.09))]),
    "a ball that overhangs": ([Solid((0.5, 0.09), (0.1, 0.04, 0.01))], ball((0.5, 0.044), 0.08)),
    "a block in the bend of a hook": (HOOK, [Solid((0.48, 0.01), (0.03, 0.03, 0.05), BLUE)]),
    "a die beside a mug's handle": (mug((0.5, 0.0)), [Solid((0.518, 0.053), (0.014,) * 3, WHITE)]),
}


@both_views
@pytest.mark.parametrize("name", NEIGHBOURS)
def test_neighbours_do_not_rest_on_each_other(name, pose):
    scene = Watcher(pose).show(*NEIGHBOURS[name])
    assert (len(scene.entities), supports(scene)) == (2, [])


@pytest.mark.parametrize("noise_seed", [None, 1], ids=["clean", "noisy"])
@pytest.mark.parametrize(
    ("host", "level_m"),
    [([], 0.0), (open_bin((0.5, 0.1)), 0.005), ([Solid((0.5, 0.1), (0.1, 0.1, 0.03), BLUE)], 0.03)],
    ids=["table", "bin", "box"],
)
def test_a_part_3_mm_thick_is_found_on_anything(host, level_m, noise_seed):
    part = Solid((0.5, 0.1), (0.025, 0.035, 0.003), GREEN, 20, bottom=level_m)
    scene = Perceiver().perceive(render([*host, part], noise_seed=noise_seed), OVERHEAD)
    found, *hosts = sorted(scene.entities, key=lambda each: each.outline.area)
    assert found.is_solid
    assert sorted(found.size_m) == pytest.approx((0.003, 0.025, 0.035), abs=0.004)
    assert supports(scene) == [each.id for each in hosts]
    assert len(hosts) == bool(host)


def test_noise_on_a_print_is_no_thin_part():
    cards = [card((x, y), photograph(5)) for x in (0.35, 0.5, 0.65) for y in (-0.3, -0.1, 0.1, 0.3)]
    frame = render_posed(cards)
    for seed in range(4):
        white = np.random.default_rng(seed).standard_normal((480, 640), np.float32)
        noise = cv2.GaussianBlur(white, (0, 0), 1)
        noisy = replace(frame, depth_m=frame.depth_m + 0.0019 * noise / noise.std())
        assert find_thin_entities(height_map_of(noisy), []) == []


def test_the_rules_for_stacked_blocks_leave_household_things_alone():
    can = [Solid((0.5, 0.0), (0.066, 0.066, 0.1), photograph(3), shape="cylinder")]
    tall = [Solid((0.4, -0.2), (0.045, 0.09, 0.18), photograph(4))]
    scene = Watcher().show(can, tall, bottle((0.6, 0.12)), mug((0.4, 0.15)), ball((0.6, -0.1)))
    assert len(scene.entities) == 5
    for entity in scene.entities:
        assert not stacking.may_hide_another(entity, scene)
        assert cube_counts(entity) == (1, 1, 1)


def test_a_released_box_that_topples_keeps_its_id_and_gets_a_new_picture():
    watcher = Watcher()
    (before,) = watcher.show([Solid((0.4, -0.1), (0.04, 0.07, 0.13), photograph(1))]).entities
    watcher.tracker.note_held(before.id)
    (after,) = watcher.show([Solid((0.55, 0.1), (0.13, 0.07, 0.04), photograph(2))]).entities
    assert after.id == before.id
    assert not np.array_equal(after.picture, before.picture)


@pytest.mark.parametrize(
    "other",
    [Solid((0.55, 0.1), (0.13, 0.07, 0.04), BLUE), Solid((0.55, 0.1), (0.03,) * 3)],
    ids=["colour", "size"],
)
def test_another_thing_is_not_taken_for_the_released_one(other):
    watcher = Watcher()
    (before,) = watcher.show([Solid((0.4, -0.1), (0.04, 0.07, 0.13))]).entities
    watcher.tracker.note_held(before.id)
    assert watcher.show([other]).find(before.id) is None


def test_a_twin_that_the_pick_uncovers_is_not_taken_for_the_picked_thing():
    watcher, lower = Watcher(), [Solid((0.5, 0.0), (0.05, 0.05, 0.012))]
    (stack,) = watcher.show([*lower, replace(lower[0], bottom=0.012)]).entities
    watcher.tracker.note_held(stack.id)
    watcher.show(lower, [replace(lower[0], at=(0.6, 0.2))])
    assert watcher.at(0.6, 0.2).id == stack.id


def test_a_released_thing_is_cut_out_of_the_mug_that_it_was_merged_with():
    watcher, cup = Watcher(), mug((0.5, 0.05))
    watcher.show(cup, ball((0.4, -0.2), 0.04, RED))
    thing, container = watcher.at(0.4, -0.2), watcher.at(0.5, 0.05)
    watcher.tracker.note_held(thing.id)
    both = [*cup, *ball((0.5, 0.05), 0.04, RED, bottom=0.005)]
    scene = watcher.show(both)
    assert len(scene.entities) == 2
    assert scene.entity(thing.id).support_id == container.id
    assert scene.entity(container.id).is_hollow


def test_a_released_knife_gets_back_the_handle_that_was_merged_with_the_tray():
    def knife(x, bottom):
        return [
            [Solid((x, y), (0.018, 0.09, 0.012), look, bottom=bottom)]
            for y, look in ((0.0, GREEN), (0.09, RED))
        ]

    watcher, tray = Watcher(), [Solid((0.55, 0.05), (0.2, 0.26, 0.01), RED)]
    watcher.show(tray, [part for (part,) in knife(0.35, 0)])
    thing, support = watcher.at(0.35, 0.05), watcher.at(0.55, 0.05)
    watcher.tracker.note_held(thing.id)
    things = (tray, *knife(0.55, 0.01))
    under, blade, handle = true_masks(things)
    scene = watcher.show(*things, regions=[under | handle, blade])
    assert len(scene.entities) == 2
    assert scene.entity(thing.id).support_id == support.id
    assert scene.entity(thing.id).size_m.max() == pytest.approx(0.18, abs=0.01)


def test_a_dropped_thing_does_not_give_its_id_to_a_look_alike_that_was_overlooked():
    picked, twin = ([Solid((0.5, y), (0.12, 0.025, 0.015), GREEN)] for y in (-0.15, 0.1))
    watcher = Watcher()
    (thing,) = watcher.show(picked, twin, regions=true_masks([picked, twin])[:1]).entities
    watcher.tracker.note_held(thing.id)
    (seen,) = watcher.show(twin).entities
    assert seen.id != thing.id


@pytest.mark.parametrize("mistake", ["merged", "missed"])
def test_still_things_keep_their_ids_and_places_when_the_segmenter_errs(mistake):
    watcher, things = Watcher(), (BOX, ball((0.5, 0.02), look=GREEN))
    before = watcher.show(*things)
    box, sphere = true_masks(things)
    after = watcher.show(*things, regions=[box | sphere if mistake == "merged" else box])
    assert [each.id for each in after.entities] == [each.id for each in before.entities]
    for old, new in zip(before.entities, after.entities, strict=True):
        assert new.center_m == pytest.approx(old.center_m, abs=0.002)


def test_two_ends_become_one_thing_once_what_lay_across_its_middle_is_lifted():
    watcher, bar = Watcher(), [Solid((0.5, 0.0), (0.08, 0.2, 0.04), GREEN)]
    things = bar, [Solid((0.5, 0.0), (0.1, 0.07, 0.03), RED, bottom=0.04)]
    ends, cover = true_masks(things)
    is_left = np.arange(ends.shape[1]) < ends.shape[1] / 2
    watcher.show(*things, regions=[ends & is_left, ends & ~is_left, cover])
    assert len(watcher.scene.entities) == 3
    (whole,) = watcher.show(bar).entities
    assert whole.size_m.max() == pytest.approx(0.2, abs=0.005)


def test_a_thing_keeps_its_id_when_the_one_that_hid_half_of_it_leaves():
    watcher, bar = Watcher(OBLIQUE), [Solid((0.45, 0.05), (0.03, 0.16, 0.03), GREEN)]
    watcher.show(bar, [Solid((0.52, 0.1), (0.04, 0.12, 0.16))])
    half = watcher.at(0.45, 0.0)
    (whole,) = watcher.show(bar).entities
    assert whole.id == half.id
    assert half.visible_fraction < 0.9 < whole.visible_fraction
    assert whole.size_m.max() == pytest.approx(0.16, abs=0.004)


def test_a_container_that_is_swapped_in_place_gets_a_new_id():
    watcher = Watcher()
    (red,) = watcher.show(mug((0.5, 0.05))).entities
    assert [each.id for each in watcher.show(mug((0.5, 0.05)), regions=[]).entities] == [red.id]
    (blue,) = watcher.show(mug((0.5, 0.05), look=BLUE)).entities
    assert (red.is_hollow, blue.is_hollow) == (True, True)
    assert blue.id != red.id


def test_a_released_thing_that_is_seen_in_pieces_is_put_together():
    def bar(x):
        return [Solid((x, y), (0.03, 0.04, 0.02), BLUE) for y in (-0.04, 0.0, 0.04)]

    watcher = Watcher()
    (before,) = watcher.show(bar(0.4)).entities
    watcher.tracker.note_held(before.id)
    (after,) = watcher.show(*([each] for each in bar(0.6))).entities
    assert after.id == before.id
    assert after.size_m.max() == pytest.approx(0.12, abs=0.005)


def test_a_thing_keeps_its_id_if_the_hand_took_only_what_was_merged_with_it():
    bar = [Solid((0.4, 0.0), (0.04, 0.18, 0.03), GREEN)]
    on_top = Solid((0.4, 0.0), (0.035, 0.035, 0.035), BLUE, bottom=0.03)
    watcher = Watcher()
    (before,) = watcher.show([*bar, on_top]).entities
    watcher.tracker.note_held(before.id)
    watcher.show(bar, [Solid((0.6, 0.1), (0.035, 0.035, 0.035), BLUE)])
    assert watcher.at(0.4, 0.0).id == before.id != watcher.at(0.6, 0.1).id


@both_views
def test_a_mask_that_spills_onto_what_lies_on_a_box_does_not_raise_the_box(pose):
    things = BOX, [Solid((0.5, 0.1), (0.02, 0.16, 0.012), GREEN, bottom=0.04)]
    box, bar = true_masks(things, pose)
    spilt = cv2.dilate(box.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool) & (box | bar)
    scene = Watcher(pose).show(*things, regions=[spilt, bar & ~spilt])
    assert min(each.top_z_m for each in scene.entities) == pytest.approx(0.04, abs=0.003)
