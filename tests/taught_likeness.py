"""Measures how often a taught thing is found again, and how often another thing is taken for it.

The robot asks about the matches of a "plain photograph".
It needs SigLIP2. The figures are in docs/instructions.md#teaching-things.
"""

import itertools
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "edge_vla_perception" / "test"))

from synthetic_table import GREY, RED, WHITE, Solid, photograph, render_posed, true_mask

from edge_vla_agent.teaching import matching
from edge_vla_agent.teaching.pictures import cut_out
from edge_vla_agent.teaching.store import View
from edge_vla_common.cancellation import CancelToken
from edge_vla_perception.imaging import masks
from edge_vla_perception.measurement.entities import measure_mask
from edge_vla_perception.measurement.height_map import height_map_of
from edge_vla_reasoning.factory import create_reasoner
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_tools.cli.local_models import LocalModels

# Most things differ from another in only one of shape, size, colour and print.
THINGS = [
    *((shape, (0.05, 0.05, 0.05), RED) for shape in ("box", "cylinder", "sphere")),
    *(("box", size, RED) for size in ((0.035,) * 3, (0.05, 0.05, 0.025), (0.08, 0.04, 0.04))),
    *(("box", (0.05,) * 3, look) for look in ((220, 110, 30), (200, 40, 120), WHITE, GREY)),
    *(("cylinder", (0.04, 0.04, height), GREY) for height in (0.015, 0.03)),
    *(("box", (0.09, 0.06, 0.03), photograph(seed)) for seed in range(4)),
]
POSES = 5


def generated(seed):
    """Each thing's number and entity, at several places and yaws, in 80% to 120% of the light."""
    random = np.random.default_rng(seed)
    for (number, (shape, size, look)), _ in itertools.product(enumerate(THINGS), range(POSES)):
        at = random.uniform((0.3, -0.3), (0.7, 0.3))
        solid = Solid(tuple(at), size, look, random.uniform(0, 360), shape)
        frame = render_posed([solid], light=random.uniform(0.8, 1.2), noise_seed=seed)
        mask = masks.from_indices(np.flatnonzero(true_mask([solid])), frame.rgb.shape[1])
        yield number, measure_mask(height_map_of(frame), mask)


def views_of(entity):
    """The thing as it is shown, and as a photograph of it on a pale sheet."""
    is_thing = entity.picture[..., 3:] > 127
    sheet = np.where(is_thing, entity.picture, np.uint8((185, 200, 205, 255)))
    return {"shown": View.of(entity.picture, entity), "photograph": View.of(cut_out(sheet))}


def pairs(sightings, models):
    """Teach each thing from its first sighting, and compare that with all other sightings."""
    matcher, cancel = matching.Matcher(models), CancelToken()
    for thing, first in dict(reversed(sightings)).items():
        for kind, view in views_of(first).items():
            for other, entity in sightings:
                if entity is not first:
                    likeness = matcher.compare(entity, view, cancel, matching.PHOTO_POSSIBLE)
                    yield "plain " * view.is_weak + kind, thing, other, likeness


def report(compared):
    limits = {
        "shown": (matching.SHOWN_MATCH, matching.SHOWN_POSSIBLE),
        "photograph": (matching.PHOTO_MATCH, matching.PHOTO_POSSIBLE),
    }
    counts = {}
    for kind, thing, other, likeness in compared:
        match, possible = (each.admits(likeness) for each in limits[kind.removeprefix("plain ")])
        row = counts.setdefault((kind, "the same" if thing == other else "another"), Counter())
        row.update(pairs=1, matches=match, possible=possible and not match)
    for (kind, which), row in sorted(counts.items()):
        print(f"{kind}, {which} thing: {dict(row)}")


if __name__ == "__main__":
    local = LocalModels(cache(lambda: create_reasoner(ReasoningParameters())))
    report(pairs(list(generated(seed=int(sys.argv[1]) if sys.argv[1:] else 1)), local))
