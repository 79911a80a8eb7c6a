"""Renders a benchmark's ``report.html``: one file that needs no network and no script."""

import base64
import io
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
from PIL import Image

from edge_vla_eval.bench.record import TrialRecord
from edge_vla_eval.bench.report import summary
from edge_vla_eval.bench.report.trial_group import Configuration, TrialGroup, configuration_labels
from edge_vla_eval.bench.scoring import STOP_LIMIT_S
from edge_vla_eval.harness import figures
from edge_vla_eval.options import DEFAULT_SUITE

_PICTURE_SIZE_PX = (512, 512)
_COLOUR_COUNT = 8  # The style sheet has the classes c0 to c7.


def render_page(records: Sequence[TrialRecord]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        seconds=figures.seconds,
        percent=figures.percent,
        first_cause=_first_cause,
        drawn_values=_drawn_values,
        data_url=_data_url,
    )
    labels = configuration_labels(records)
    environment.globals.update(
        labels=labels,
        colours={each: f"c{number % _COLOUR_COUNT}" for number, each in enumerate(labels)},
        summary=summary,
        fraction=figures.fraction,
        timed_groups=lambda suite: _timed_groups(suite, labels),
        Counter=Counter,
        log10=math.log10,
        STOP_LIMIT_S=STOP_LIMIT_S,
        THESIS_SUITE=DEFAULT_SUITE,
    )
    return environment.get_template("page.html.j2").render(everything=TrialGroup(records)) + "\n"


def _timed_groups(suite: TrialGroup, labels: Mapping[Configuration, str]) -> dict[str, TrialGroup]:
    """The groups that have cycle times, by label. Times of different computers are kept apart."""
    groups = {
        (labels[configuration], hardware): group
        for configuration, configuration_group in suite.by_configuration().items()
        for hardware, group in configuration_group.by("hardware").items()
        if group.timed
    }
    is_one_computer = len({hardware for _, hardware in groups}) == 1
    return {
        label if is_one_computer else f"{label} on {hardware}": group
        for (label, hardware), group in groups.items()
    }


def _first_cause(record: TrialRecord) -> str:
    """Name a failure's main cause. Prefer the stack's error code to "goal not met"."""
    causes = record.verdict.causes
    fault = causes[0].fault if causes else "unknown"
    if fault == "goal_not_met" and record.result.code != "OK":
        fault = record.result.code.lower()
    return fault.replace("_", " ")


def _drawn_values(record: TrialRecord) -> str:
    """A trial's random values as short JSON, or an empty string if it has none."""
    drawn = json.loads(json.dumps(record.drawn), parse_float=lambda text: round(float(text), 3))
    if record.injected:
        drawn |= record.injected.drawn
    if isinstance(drawn.get("added"), list):
        drawn["added"] = len(drawn["added"])
    return json.dumps(drawn) if drawn else ""


def _data_url(path: str) -> str:
    """A picture as a small embedded JPEG, or an empty string if it cannot be read."""
    jpeg = io.BytesIO()
    try:
        with Image.open(path) as picture:
            picture.thumbnail(_PICTURE_SIZE_PX)
            picture.convert("RGB").save(jpeg, "JPEG", quality=70)
    except (OSError, ValueError, Image.DecompressionBombError):
        return ""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
