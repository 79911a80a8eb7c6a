"""Parsing questions about the past, and requests to put things back."""

from datetime import datetime, timedelta

import pytest

from edge_vla_skills.memory import phrases


@pytest.mark.parametrize(
    ("text", "kind", "thing"),
    [
        ("Could you tell me where you last saw the Tea Box, please?", "sighting", "the Tea Box"),
        ("do you remember where the owl was", "sighting", "the owl"),
        ("Have you ever seen a fox before?", "sighting", "a fox"),
        ("when was the last time you saw it", "sighting", ""),
        ("show me where you saw the number 7", "sighting", "the number 7"),
        ("Show me!", "sighting", ""),
        ("where did the cube come from", "earlier place", "the cube"),
        ("did anything go wrong in the last 2 hours?", "operations", ""),
        ("how many goals failed this week", "operations", ""),
        ("What have you done so far?", "operations", ""),
        ("why did that fail?", "last operation", ""),
        ("what did you see this morning", "things", ""),
        ("How full is your memory?", "status", ""),
    ],
)
def test_questions_about_the_past(text, kind, thing):
    question = phrases.read_question(text)
    assert (question.kind.value, question.thing) == (kind, thing)
    assert phrases.is_memory_question(text)


@pytest.mark.parametrize(
    "text",
    [
        "where is the cube?",
        "what do you see",
        "can you see a fox?",
        "show me the owl",
        "",
        "a" * 9999,
    ],
    ids=lambda text: text[:20],
)
def test_questions_about_the_present_are_not_memory_questions(text):
    assert not phrases.is_memory_question(text)


def test_periods_are_local_days():
    now = datetime(2030, 3, 6, 9, 30)
    midnight = datetime(2030, 3, 6)
    yesterday = phrases.read_question("what failed yesterday?", now)
    assert yesterday.since_s == (midnight - timedelta(days=1)).timestamp()
    assert yesterday.until_s == midnight.timestamp()
    assert (
        phrases.read_question("what failed in the last hour", now).since_s == now.timestamp() - 3600
    )


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Please put it back.", {}),
        ("return the tea box to where it was", {"thing": "the tea box"}),
        ("move the red cube back to its original position", {"thing": "the red cube"}),
        ("put back the ball", {"thing": "the ball"}),
        ("put them back where you found them", {"everything": True}),
        ("undo that", {"everything": True}),
        ("don't put it back", None),
        ("put no cube back", None),
        ("put nothing back", None),
        ("put neither cube back", None),
        ("put the cube back on the star", None),
        ("put back the cube left of it", None),
        ("move the cube to the back", None),
        ("move the cube further back", None),
        ("move the cube 5 cm back", None),
        ("move the cube back", {"thing": "the cube"}),
        ("put the cube in the bin and put it back", None),
        ("put it back if it is red", None),
    ],
)
def test_requests_to_put_back(text, arguments):
    assert phrases.put_back_arguments(text) == arguments
