"""Replies of a model that reasons before it answers, from a scripted server."""

import json

import pytest
from scripted_reading import reading
from test_vlm_queries import model, query, things
from test_vlm_reasoner import BIN, CUBE, refusal, steps
from vlm_mock_server import Reply

from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_reasoning.reasoner import Consultation

GUESS = f"At [3, 4]? Perhaps\n```json\n{json.dumps({'point_2d': BIN})}\n```\nNo, not that one."
ORDER = "pick up the toy"
READING, POINT = json.dumps(reading(("pick up", "the toy"))), json.dumps({"point_2d": CUBE})


def response(finish_reason="stop", **message):
    choice = {"message": message, "finish_reason": finish_reason}
    return Reply(raw=json.dumps({"choices": [choice]}).encode())


STYLES = {
    "both tags": lambda answer: f"<think>\n{GUESS}\n</think>\n\n{answer}",
    "closing tag": lambda answer: f"{GUESS}\n</think>\n\n{answer}",
    "brackets": lambda answer: f"[THINK]{GUESS}[/THINK]{answer}",
    "field": lambda answer: response(content=answer, reasoning_content=GUESS),
    "parts": lambda answer: response(
        content=[{"type": "thinking", "thinking": GUESS}, {"type": "text", "text": answer}]
    ),
}
UNFINISHED = {
    "opening tag": Reply(f"<think>{GUESS}", "length"),
    "no tag": Reply(GUESS, "length"),
    "unreported": Reply(f"<think>{GUESS}"),
    "field": response("length", content=None, reasoning=GUESS),
}


def consult(*script, **options):
    with model(*script) as (reasoner, _):
        return reasoner.consult(Consultation(["Done?"], **options), CancelToken())


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_the_answer_after_the_reasoning_is_taken(style):
    assert steps(ORDER, style(READING), style(POINT), reads=None)[0].object_id == 1
    answer, _ = query("find", "the cubes", style(json.dumps(things(2))))
    assert [each.entity_id for each in answer.entity_labels] == [2]
    assert consult(style("yes")) == "yes"


@pytest.mark.parametrize("reply", UNFINISHED.values(), ids=UNFINISHED)
def test_a_guess_in_unfinished_reasoning_is_never_taken(reply):
    errors = [refusal(ORDER, reply), refusal(ORDER, POINT, reads=reply)]
    for ask in (lambda: query("find", "the cubes", reply), lambda: consult(reply)):
        with pytest.raises(EdgeVlaError) as caught:
            ask()
        errors.append(caught.value)
    for error in errors:
        assert error.code is ErrorCode.BAD_MODEL_REPLY
        assert "still reasoning" in error.message


def test_a_model_that_runs_out_of_tokens_while_reasoning_gets_more():
    def thinker(answer):
        whole = f"<think>{GUESS}</think>{answer}"
        return lambda asked: whole if asked.body["max_tokens"] > 1000 else UNFINISHED["opening tag"]

    assert steps(ORDER, thinker(POINT), reads=thinker(READING), retries=0)[0].object_id == 1
    assert consult(thinker("no"), max_tokens=4) == "no"


def test_a_caller_that_wants_only_the_first_words_gets_them():
    assert consult(Reply("Yes, the", "length"), "Too much.", max_tokens=2) == "Yes, the"
