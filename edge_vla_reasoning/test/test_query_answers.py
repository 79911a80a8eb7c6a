"""Counts and relations in answers, over things whose colours and forms need no model."""

from dataclasses import replace

import numpy as np
import pytest
from embedded_tables import solid, table
from model_free_reasoner import ModelFreeReasoner

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.queries import QueryKind
from edge_vla_reasoning.grounding.forms import fits_form
from edge_vla_reasoning.grounding.recogniser import Matches, Recogniser
from edge_vla_reasoning.interpreters import load_interpreter

RED, BLUE, GREEN, YELLOW, BIN = range(1, 6)


class ShapeAndColourRecogniser(Recogniser):
    def match(self, wanted, among, scene):
        if wanted.name and not wanted.only_form:
            return Matches([])
        shaped = [each for each in among if not wanted.form or fits_form(each, wanted.form)]
        return Matches(
            [e for e in shaped if not wanted.colours or self.main_colour(e) in wanted.colours]
        )


def ask(question):
    """Three cubes stand in a row with a bin, in whose middle lies a low yellow one."""
    cubes = [solid("box", colour, (0.03,) * 3) for colour in ("red", "blue", "green", "yellow")]
    scene = table(*cubes, solid("bin", "dimgrey", (0.14, 0.14, 0.05)))
    cube, bin_m = scene.entity(YELLOW), scene.entity(BIN).center_m
    shift_m = np.append((bin_m - cube.center_m)[:2], 0.004)
    inside = replace(
        cube,
        center_m=cube.center_m + shift_m,
        footprint_m=cube.footprint_m + shift_m[:2],
        points_m=cube.points_m + shift_m,
        support_id=BIN,
    )
    scene = replace(scene, entities=tuple(inside if e is cube else e for e in scene.entities))
    reasoner = ModelFreeReasoner(load_interpreter(), ShapeAndColourRecogniser())
    return reasoner.query(QueryKind.ANSWER, question, scene, CancelToken()).text


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("are there four cubes?", "Yes"),
        ("are there five cubes?", "I count 4"),
        ("are there 2 red cubes?", "I count 1"),
        ("are there no cubes?", "I count 4"),
        ("is there only one cube?", "I count 4"),
        ("are there more than five cubes?", "I count 4"),
        ("are all the cubes red?", "Only 1 of 4"),
        ("is everything red?", "Only 1 of 5"),
        ("which is closer to the bin, the red cube or the blue cube?", "The blue cube"),
        ("is the yellow cube in the bin?", "Yes"),
        ("what is on the yellow cube?", "Nothing"),
        ("what is the bin on?", "The grey container is on the table"),
        ("how many cubes are left in the bin?", "I count 1"),
        ("how many different colours are there?", "I count 5"),
        ("what colors do you see on the table?", "I count 5"),
        ("how many colours do the cubes have?", "I count 4"),
        ("what's on the workbench?", "I see a red cube"),
        ("how many parts are there?", "I count 4"),
        ("how many parts remain on my desk?", "I count 3"),
        ("how many things are left?", "I count 3"),
        ("how many green parts do we have left?", "I count 1"),
        ("what is left on the table?", "The red cube, the blue cube and the green cube. That"),
        ("are there any yellow cubes left?", "No"),
        ("is there anything left in the bin?", "Yes"),
        ("what is left of the blue cube?", "The red cube."),
        ("is the yellow cube on the table?", "No. It is in the grey container"),
        ("what does the bin contain?", "The yellow cube"),
        ("how many cubes does the grey bin have in it?", "I count 1"),
        ("does the bin hold a red cube?", "No"),
        ("how many cubes are in the purple bin?", 'I see nothing that fits "purple bin"'),
        ("which bin is the yellow cube in?", "The yellow cube is in the grey container"),
        ("how many cubes are not in a bin?", "I count 3"),
        ("how many cubes aren't red?", "I count 3"),
        ("is the grey bin empty?", "No"),
        ("are any bins empty?", "No"),
        ("which bin is not empty?", "The grey container"),
        ("do we have enough parts for two cubes and a red cube?", "Yes"),
        ("do we have enough for 3 cubes and 1 red cube?", "No"),
        ("have we got a red cube and a yellow cube?", "No"),
        ("are there enough cubes left to put three in each bin?", "Yes"),
        ("are there enough cubes for two kits of two?", "No"),
        ("do we have enough cubes for three robots?", "I count a red cube"),
        ("how many cubes are not in the bin?", "I count 3"),
        ("how many cubes are on the bench?", "I count 3"),
        ("how many empty bins are there?", "None"),
        ("do we have enough cubes?", "I count a red cube"),
    ],
)
def test_counts_and_relations(question, start):
    assert ask(question).startswith(start)


@pytest.mark.parametrize(
    "question",
    [
        "is the yellow cube out of the bin?",
        "how many cubes are out of the bin?",
        "which bin holds the most cubes?",
        "is the bin full?",
        "is the bin correct?",
        "is the bin right?",
        "is the bin the correct one?",
        "is bin A ready?",
        "is kit a complete?",
        "how many cubes are not heavy?",
        'what is ""',
        "how many kinds of things are there?",
        "how many colours are in the bin?",
    ],
)
def test_what_would_be_misread_is_not_answered(question):
    with pytest.raises(EdgeVlaError) as caught:
        ask(question)
    assert caught.value.code is ErrorCode.NOT_UNDERSTOOD


@pytest.mark.parametrize(
    ("question", "subject", "predicate"),
    [
        ("is kit A empty?", "kit A", "empty"),
        ("is kit A a bin?", "kit A", "a bin"),
        ("which bin is kit B?", "bin", "kit B"),
        ("which box is M6?", "box", "M6"),
        ("what is closest to you?", "", "closest to you"),
    ],
)
def test_a_question_has_one_division_into_subject_and_predicate(question, subject, predicate):
    (reading,) = load_interpreter().read_query(QueryKind.ANSWER, question, lambda _: False).readings
    assert (reading.subject.words, reading.predicate.words) == (subject, predicate)
