"""Each failed trial, with its cause and its pictures."""

import base64
import io
import json
from collections import Counter
from collections.abc import Mapping

from PIL import Image

from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.report.charts import Series
from edge_vla_eval.bench.report.markup import Markup, joined, tag
from edge_vla_eval.bench.summary import PERSON, PERSON_NOTE, Contender, Tally

_OPEN_AT_FIRST = 2
_PICTURE_PX = (512, 512)
_CAPTIONS = {"before": "Before: what the stack saw and chose", "after": "After"}


def failures(suite: Tally, series: Mapping[Contender, Series]) -> Markup:
    parts = []
    for contender, tally in suite.by_contender().items():
        failed = [each for each in tally.records if not each.verdict.success]
        if not failed:
            continue
        failed.sort(key=lambda each: not each.verdict.false_done)
        faults = Counter(_first_fault(each) for each in failed)
        counts = ", ".join(f"{fault} ({count})" for fault, count in faults.most_common())
        parts.append(
            tag(
                "section",
                tag("h3", f"Failures of {series[contender].label}: {len(failed)}"),
                tag("p", f"By first cause: {counts}.", class_="muted"),
                (_failure(each, n < _OPEN_AT_FIRST) for n, each in enumerate(failed)),
            )
        )
    return joined(parts) or tag("section", tag("h3", "Failures"), tag("p", "None."))


def _first_fault(record: TrialRecord) -> str:
    """Where the stack gave up, its reason says more than the goal that was left unmet."""
    causes = record.verdict.causes
    fault = causes[0].fault if causes else "unknown"
    if fault == "goal_not_met" and record.result.code != "OK":
        fault = record.result.code.lower()
    return fault.replace("_", " ")


def _failure(record: TrialRecord, is_open: bool) -> Markup:
    verdict, result = record.verdict, record.result
    badges = ["false done"] * verdict.false_done + ["wrong move"] * verdict.wrong_move
    where = f"{record.scene}, {record.condition}, repeat {record.repeat}, seed {record.seed}"
    drawn = json.loads(json.dumps(record.drawn), parse_float=lambda text: round(float(text), 3))
    if record.injected:
        where = f"{record.injected.kind}, {where}"
        drawn |= record.injected.drawn
    if isinstance(drawn.get("added"), list):
        drawn["added"] = len(drawn["added"])
    causes = (each.message for each in verdict.causes if each.message != result.message)
    return tag(
        "details",
        tag(
            "summary",
            tag("strong", record.task),
            tag("small", f"{where}: {_first_fault(record)}"),
            (tag("span", each, class_="badge") for each in badges),
        ),
        tag(
            "ul",
            tag("li", f"It reported {result.outcome} ({result.code}): {result.message}"),
            (tag("li", each) for each in causes),
            tag("li", "Drawn: ", tag("code", json.dumps(drawn))) if drawn else "",
        ),
        tag("div", (_figure(*each) for each in record.pictures.items()), class_="pictures"),
        tag("p", PERSON_NOTE, class_="muted") if record.category == PERSON else "",
        **({"open": ""} if is_open else {}),
    )


def _figure(name: str, path: str) -> Markup:
    caption, data = _CAPTIONS.get(name, name), io.BytesIO()
    try:
        with Image.open(path) as picture:
            picture.thumbnail(_PICTURE_PX)
            picture.convert("RGB").save(data, "JPEG", quality=70)
    except (OSError, ValueError, Image.DecompressionBombError):
        return tag("p", f"{caption}: the picture is missing.", class_="muted")
    source = f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
    return tag("figure", tag("img", src=source, alt=caption), tag("figcaption", caption))
