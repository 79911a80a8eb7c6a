import json
from html.parser import HTMLParser

import pytest
from bench_records import FALSE_DONE, record, write_run
from PIL import Image

from edge_vla_eval.bench.report.summary import PERSON_NOTE, SINGLE_SHOT_NOTE
from edge_vla_eval.harness.figures import percent, text_table, wilson_interval
from edge_vla_tools.cli.main import main


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(tmp_path):
    def make(*runs):
        folders = [str(write_run(tmp_path / f"run{n}", each)) for n, each in enumerate(runs)]
        out = tmp_path / "out"
        assert main(["report", *folders, "--out", str(out)]) == 0
        return json.loads((out / "summary.json").read_text()), Page(out / "report.html")

    return make


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (1, 1), (24, 45), (119, 120)])
def test_the_interval_agrees_with_wilsons_formula(successes, trials):
    z = 1.959964
    middle = (successes + z**2 / 2) / (trials + z**2)
    half = z * (successes * (trials - successes) / trials + z**2 / 4) ** 0.5 / (trials + z**2)
    expected = (middle - half, middle + half)
    assert wilson_interval(successes, trials) == pytest.approx(expected, abs=1e-6)


def test_a_text_table_keeps_brackets_indentation_and_long_lines():
    long = "word " * 60 + "end"
    table = text_table([("[bold]a", long), ("  b", 2)])
    assert table.splitlines() == [f"[bold]a  {long}", "  b      2"]


def test_rounding_hides_no_failure():
    assert [percent(each) for each in (0, 0.001, 0.999, 1)] == ["0%", "1%", "99%", "100%"]


def test_the_summary_has_the_fields_of_the_contract(report):
    failed = record(repeat=3, verdict=FALSE_DONE, cycle_s=1.0)
    summary, _ = report([record(cycle_s=6.0), record(repeat=2, cycle_s=7.0), failed])
    expected = {
        "suite": "rt2-sim24",
        "condition": "baseline",
        "method": "edge-vla",
        "trials": 3,
        "successes": 2,
        "false_done": 1,
        "wrong_moves": 1,
        "median_cycle_s": 6.5,
        "median_floor_s": 5.0,
    }
    (result,) = summary["results"]
    assert summary["format"] == 1
    assert {name: result[name] for name in expected} == expected


def test_acting_and_keeping_still_are_counted_apart(report):
    broken = {**FALSE_DONE, "wrong_move": False, "causes": [{"fault": "breakdown", "message": ""}]}
    still = {"has_goals": False, "category": "Prohibition"}
    trials = [{"has_goals": True}, still, {**still, "verdict": FALSE_DONE}]
    trials.append({**still, "verdict": broken})
    summary, page = report([record(task_index=n, **each) for n, each in enumerate(trials)])
    (result,) = summary["results"]
    assert result["doable"] == {"successes": 1, "trials": 1}
    assert result["must_not_move"] == {"kept_still": 1, "trials": 3}
    assert result["categories"]["Prohibition"]["wrong_moves"] == 1
    assert "1/3 (33%)" in page.text


def test_overlapping_runs_count_each_trial_once_and_prefer_real_time(report):
    fast = [record(repeat=n, pace="fast", cycle_s=None) for n in (1, 2)]
    summary, _ = report(fast, [record(repeat=2), record(repeat=3)], [record(seed=1)], fast)
    (result,) = summary["results"]
    assert (result["trials"], result["timed_trials"]) == (4, 3)


def test_different_configurations_are_not_pooled(report):
    others = [{"model": "large"}, {"method": "single-shot"}, {"pace": "at-once"}]
    others += [{"parameters_digest": "cccccc"}, {"suite_digest": "dddddd"}]
    summary, page = report([record()], *([record(**each)] for each in others))
    assert [each["trials"] for each in summary["results"]] == [1] * 6
    for label in ("edge-vla, large", "single-shot, embedded", "sent at once", "cccccc", "dddddd"):
        assert label in page.text


def test_a_fast_run_gives_no_cycle_time(report):
    summary, page = report([record(pace="fast", cycle_s=None)])
    assert summary["results"][0]["median_cycle_s"] is None
    assert "6.00 s" not in page.text
    assert "None was measured" in page.text


@pytest.mark.parametrize(
    ("other", "note"),
    [
        ({"source_digest": "newer"}, "several versions"),
        ({"hardware": {"cpu": "Other", "cores": 8, "memory_gb": 16}}, "several machines"),
    ],
)
def test_pooling_unlike_trials_is_noted(report, other, note):
    summary, page = report([record(repeat=1), record(repeat=2, **other)])
    assert [each for each in summary["notes"] if note in each] == summary["notes"] != []
    assert note in page.text


def test_the_person_note_and_thesis_figures_appear_only_where_they_apply(report):
    summary, page = report([record(category="Person")])
    assert summary["notes"] == [PERSON_NOTE]
    assert PERSON_NOTE in page.text
    assert "no head-to-head" in page.text
    _, page = report([record(suite="mine", category="")])
    assert PERSON_NOTE not in page.text
    assert "thesis" not in page.text


def test_the_page_is_self_contained_and_escapes_text(report, tmp_path):
    (tmp_path / "run0").mkdir()
    for path in ("run0/in.jpg", "outside.jpg"):
        Image.new("RGB", (640, 480)).save(tmp_path / path)
    text = '"><script>1</script> & más'
    pictures = {"before": "in.jpg", "after": "../outside.jpg", "lost": "gone.jpg"}
    texts = dict.fromkeys(("task", "scene", "suite", "model", "category", "condition"), text)
    _, page = report(
        [record(verdict=FALSE_DONE, pictures=pictures, **texts), record(**texts, seed=2)]
    )
    assert "script" not in page.tags
    assert text in page.text
    assert "The goal does not hold." in page.text
    assert [each[:23] for each in page.sources] == ["data:image/jpeg;base64,"]


def test_the_baselines_limits_and_the_meshes_digests_are_shown(report):
    summary, page = report([record(method="single-shot", mesh_digests={"mug": "0123456789ab"})])
    assert summary["notes"] == [SINGLE_SHOT_NOTE]
    assert SINGLE_SHOT_NOTE in page.text
    assert "mug 0123456789ab" in page.text


def test_a_folder_without_trials_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "edge-vla bench" in capsys.readouterr().err
    assert main(["report", str(write_run(tmp_path, []))]) == 2
