"""Which pieces become one thing, given generated frames and masks such as SAM proposes."""

import numpy as np
import pytest
from synthetic_table import BLUE, GREEN, RED, Solid, render_posed, true_mask

from edge_vla_perception.imaging import masks
from edge_vla_perception.measurement.height_map import height_map_of
from edge_vla_perception.segmentation.learned.evidence import Evidence
from edge_vla_perception.segmentation.learned.proposals import Proposal
from edge_vla_perception.segmentation.learned.selection import select

BLACK = (25, 25, 25)


class View:
    def __init__(self, *solids):
        self.solids, height_map = solids, height_map_of(render_posed(solids, noise_seed=1))
        window, taken = np.s_[120:360, 200:440], np.zeros_like(height_map.raised)
        self.evidence = Evidence(height_map, window, height_map.raised, taken)

    def pixels(self, solid):
        others = [each for each in self.solids if each is not solid]
        return self.evidence.on_grid(true_mask([solid], others))

    def things(self, proposals, *regions):
        """How many things the regions end up in."""
        labels = select(self.evidence, proposals)
        found = {labels[point_on(each)[::-1]] for each in regions}
        assert 0 not in found
        return len(found)


def point_on(region):
    return masks.inner_pixel(masks.cropped(region))


def proposal(region, quality, prompted_on=None):
    point = None if prompted_on is None else point_on(prompted_on)
    return Proposal(masks.cropped(region), quality, point)


def test_a_weak_mask_of_two_neighbours_does_not_merge_a_complete_thing():
    block = Solid((0.5, -0.03), (0.1, 0.06, 0.07), GREEN)
    book = Solid((0.5, 0.04), (0.05, 0.08, 0.03), GREEN)
    view = View(block, book)
    large, small = view.pixels(block), view.pixels(book)
    corner = large & masks.dilate(small, 10)
    proposals = [
        *(proposal(large, 0.97, each) for each in (large, corner)),
        proposal(small, 0.9, small),
        *(proposal(large | small, 0.5, each) for each in (corner, small)),
    ]
    assert view.things(proposals, large, small) == 2


@pytest.mark.parametrize(("quality", "count"), [(0.7, 1), (0.95, 2)], ids=["parts", "things"])
def test_flush_pieces_are_one_thing_unless_each_is_complete(quality, count):
    body = Solid((0.5, -0.03), (0.06, 0.06, 0.05), RED, shape="sphere")
    chuck = Solid((0.5, 0.012), (0.06, 0.06, 0.05), BLACK, shape="sphere")
    view = View(body, chuck)
    one, other = view.pixels(body), view.pixels(chuck)
    proposals = [*(proposal(x, quality, x) for x in (one, other)), proposal(one | other, 0.5)]
    assert view.things(proposals, one, other) == count


@pytest.mark.parametrize(("far_color", "count"), [(BLUE, 1), (GREEN, 2)], ids=["one", "two"])
def test_a_rod_across_a_block_does_not_cut_it_in_two(far_color, count):
    near = Solid((0.5, -0.02), (0.04, 0.04, 0.03), BLUE)
    far = Solid((0.5, 0.02), (0.04, 0.04, 0.03), far_color)
    rod = Solid((0.5, 0.0), (0.15, 0.018, 0.012), RED, bottom=0.03)
    view = View(near, far, rod)
    one, other, across = map(view.pixels, (near, far, rod))
    proposals = [*(proposal(x, 0.9, x) for x in (one, other, across)), proposal(one | other, 0.5)]
    assert view.things(proposals, one, other) == count
    assert view.things(proposals, one, other, across) == count + 1


@pytest.mark.parametrize(("has_neck", "count"), [(True, 1), (False, 2)], ids=["spoon", "apart"])
def test_a_neck_that_no_mask_covers_joins_a_handle_to_its_head(has_neck, count):
    handle = Solid((0.5, -0.06), (0.016, 0.09, 0.01), RED, bottom=0.04)
    head = Solid((0.5, 0.04), (0.036, 0.036, 0.01), BLACK, bottom=0.04)
    neck = Solid((0.5, 0.0), (0.005, 0.05, 0.004), BLACK, bottom=0.045)
    view = View(handle, head, *[neck] * has_neck)
    one, other = view.pixels(handle), view.pixels(head)
    assert view.things([proposal(x, 0.85, x) for x in (one, other)], one, other) == count


def test_what_a_mask_of_two_tools_leaves_over_does_not_link_them():
    heads = [Solid((x, 0.04), (0.04, 0.04, 0.015), BLACK) for x in (0.46, 0.54)]
    handles = [Solid((x, -0.03), (0.016, 0.1, 0.012), BLUE) for x in (0.46, 0.54)]
    view = View(*heads, *handles)
    regions = [view.pixels(each) for each in view.solids]
    proposals = [*(proposal(x, 0.95, x) for x in regions[:2]), proposal(np.any(regions, 0), 0.8)]
    assert view.things(proposals, *regions[2:]) == 2
    assert view.things(proposals, *regions) == 2


def test_two_long_tools_that_meet_at_their_ends_stay_apart():
    spoon = Solid((0.5, -0.08), (0.016, 0.16, 0.012), BLACK)
    knife = Solid((0.46, 0.069), (0.016, 0.16, 0.012), BLACK, 30)
    view = View(spoon, knife)
    one, other = view.pixels(spoon), view.pixels(knife)
    proposals = [proposal(x, 0.95, x) for x in (one, other)]
    proposals += [proposal(one | other, 0.6, x) for x in (one, other)]
    assert view.things(proposals, one, other) == 2


@pytest.mark.parametrize("group_quality", [0.6, 0.98], ids=["joined", "swallowed"])
def test_a_cube_on_a_box_is_a_thing_though_a_mask_covers_both(group_quality):
    box = Solid((0.5, 0.0), (0.16, 0.2, 0.06), RED)
    cube = Solid((0.5, 0.02), (0.026, 0.026, 0.026), BLUE, bottom=0.06)
    view = View(box, cube)
    large, small = view.pixels(box), view.pixels(cube)
    proposals = [proposal(large | small, group_quality, each) for each in (large, small)]
    assert view.things([*proposals, proposal(small, 0.9, small)], large, small) == 2


def test_a_die_beside_a_box_of_its_colour_is_not_its_handle():
    box = Solid((0.5, 0.0), (0.07, 0.09, 0.03), GREEN)
    die = Solid((0.5, 0.055), (0.018, 0.018, 0.016), GREEN)
    view = View(box, die)
    large, small = view.pixels(box), view.pixels(die)
    proposals = [
        *(proposal(x, 0.95, x) for x in (large, small)),
        proposal(large | small, 0.6, small),
    ]
    assert view.things(proposals, large, small) == 2


@pytest.mark.parametrize(
    ("far_height_m", "far_color", "count"), [(0.04, BLUE, 1), (0.025, BLUE, 2), (0.04, GREEN, 2)]
)
def test_two_ends_of_one_height_and_colour_are_one_top(far_height_m, far_color, count):
    near = Solid((0.5, -0.045), (0.09, 0.09, 0.04), BLUE)
    far = Solid((0.5, 0.045), (0.09, 0.09, far_height_m), far_color)
    cover = Solid((0.5, 0.0), (0.12, 0.07, 0.025), RED, bottom=0.04)
    view = View(near, far, cover)
    regions = [view.pixels(each) for each in view.solids]
    assert view.things([proposal(x, 0.95, x) for x in regions], *regions) == count + 1
