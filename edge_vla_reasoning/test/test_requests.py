"""Reading what is neither a task nor a question about the scene, and telling the kinds apart."""

from datetime import datetime, timedelta

import pytest

from edge_vla_common.types.request import PutBack, Request
from edge_vla_reasoning.interpreters.request_kind import classify, read_request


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
    request = read_request(text)
    question = request.memory_query
    assert (question.recalls.value, question.thing, question.may_mean_now) == (kind, thing, False)
    assert Request.from_json(request.to_json()) == request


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
    question = read_request(text).memory_query
    assert question is None or question.may_mean_now


def test_periods_are_local_days():
    now = datetime(2030, 3, 6, 9, 30)
    midnight = datetime(2030, 3, 6)

    def span_s(period):
        return read_request(f"what failed {period}?").memory_query.period.span_s(now)

    assert span_s("yesterday") == ((midnight - timedelta(days=1)).timestamp(), midnight.timestamp())
    assert span_s("in the last hour")[0] == now.timestamp() - 3600
    assert span_s("this week")[0] == datetime(2030, 3, 4).timestamp()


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
        ("put one of them back", {}),
        ("put another one back", None),
        ("take one of them back out", None),
        ("put it back if it is red", None),
    ],
)
def test_requests_to_put_back(text, arguments):
    assert read_request(text).put_back == (None if arguments is None else PutBack(**arguments))


@pytest.mark.parametrize(
    "text", ["Stop.", "No, stop, stop!", "please stop the arm", "¡Para!", "Stopp!", "Arrête-toi !"]
)
def test_a_stop_is_known_in_every_language(text):
    assert read_request(text).is_stop


@pytest.mark.parametrize("text", ["point at the stop sign", "don't stop", "no", "please", ""])
def test_other_words_are_no_stop(text):
    assert not read_request(text).is_stop


@pytest.mark.parametrize(
    ("text", "is_question"),
    [
        ("could you put the ball in the tray?", False),
        ("can I have two nuts in the tray?", False),
        ("Is it possible to stack the cubes?", False),
        ("why don't you tidy up?", False),
        ("tray C needs two nuts", False),
        ("could you count the cubes?", True),
        ("is the ball in the tray?", True),
        ("is the ball in the tray", True),
        ("¿Dónde está la pelota", True),
        ("球在哪里\uff1f", True),
    ],
)
def test_questions_are_told_from_orders(text, is_question):
    assert classify(text).is_question == is_question
