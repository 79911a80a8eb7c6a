"""Things that can be told apart by their pictures, for the tests of memory."""

from dataclasses import replace

import numpy as np
from toy_table import thing

from edge_vla_skills.memory.operations import Operation

COLOURS = {
    "red": (200, 20, 20),
    "green": (20, 180, 40),
    "blue": (20, 50, 210),
    "yellow": (240, 220, 30),
    "white": (240, 240, 240),
}


def painted(entity, colour):
    return replace(entity, picture=np.full((64, 64, 4), (*COLOURS[colour], 255), np.uint8))


def cube(entity_id, colour, x, y, **more):
    return painted(thing(entity_id, x, y, **more), colour)


def colour_of(picture):
    mean = picture[..., :3].mean(axis=(0, 1))
    return min(COLOURS, key=lambda name: np.abs(mean - COLOURS[name]).sum())


def vector_of(word):
    vector = np.random.default_rng(list(word.encode())).normal(size=768).astype(np.float32)
    return vector / np.linalg.norm(vector)


def identify_all(store):
    for each in store.observations.unidentified(-1):
        colour = colour_of(store.observations.crop(each.id))
        store.observations.identify(each, f"{colour} cube", vector_of(colour))


def operation(name, time_s, **fields):
    plain = {"trace_id": name, "parent_id": "", "conversation_id": "", "skill": "home"}
    plain |= {"instruction": "", "arguments": {}, "dry_run": False, "message": ""}
    plain |= {"outcome": "done", "code": "OK", "started_s": time_s - 1, "ended_s": time_s}
    return Operation(id=name, **plain | fields)
