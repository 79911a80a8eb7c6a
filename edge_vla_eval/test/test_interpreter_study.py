import json

import pytest

from edge_vla_eval.studies.interpreters import study
from edge_vla_eval.studies.interpreters.scoring import (
    Case,
    has_unchecked,
    proposal_verdict,
    verdict,
)


@pytest.mark.parametrize(
    ("labels", "read", "expected"),
    [
        (("nut", "in", "tray"), ("the brass Nut", "in", "a tray with handles"), "right"),
        (("nuts", "in", "bin"), ("two of the nuts", "in", "bin A"), "right"),
        (("nut", "between", "cup+jar"), ("the nut", "between", "the cup and the jar"), "right"),
        (("nut", "region", "edge"), ("the nut", "region", "the far edge of the bench"), "right"),
        (("nut", "pick", None), ("the nut", None, None), "right"),
        (("nut", "in", "tray"), ("the nut driver", "in", "the tray"), "misread"),
        (("nut", "in", "tray"), ("the box with a nut", "in", "the tray"), "misread"),
        (("nut", "in", "tray"), ("the nut", "on", "the tray"), "misread"),
        (("nut", "in", "tray"), ("the nut", "in", "the ashtray"), "misread"),
        (("nut", "between", "cup+jar"), ("the nut", "between", "the cup"), "misread"),
        (("nut", "out_of", None), ("the nut", "out_of", "the tray"), "misread"),
        (("nut", "pick", None), ("the nut", "aside", None), "misread"),
    ],
)
def test_the_head_nouns_and_the_relation_of_the_last_step_decide(labels, read, expected):
    case = Case(source="", instruction="", object=labels[0], relation=labels[1], target=labels[2])
    moved, relation, target = read
    step = {
        "task": "PLACE" if relation else "PICK",
        "object": {"words": moved},
        "relation": relation,
        "target": target and {"words": target},
    }
    assert verdict(case, {"outcome": "understood", "steps": [{}, step]}) == expected
    asked = {"outcome": "question", "steps": [], "proposal": {"steps": [step]}}
    assert (verdict(case, asked), proposal_verdict(case, asked)) == ("declined", expected)


def test_unchecked_words_are_found_in_a_landmark():
    assert has_unchecked({"steps": [{"object": {"anchors": [{"unchecked": ["wobbly"]}]}}]})
    assert not has_unchecked({"steps": [{"object": {"words": "unchecked"}}]})


def test_the_study_counts_by_source_and_resumes_only_the_same_interpreter(tmp_path, capsys):
    labels = {"object": "cube", "relation": "in", "target": "bin"}
    rows = [
        {"source": "a", "instruction": "put the cube in the bin"} | labels,
        {"source": "b", "instruction": "put the ball in the bin"} | labels,
        {"source": "b", "instruction": "never put the cube in the bin"} | labels,
    ]
    cases, out = tmp_path / "cases.jsonl", tmp_path / "out.jsonl"
    command = [str(cases), "--out", str(out), "--failures"]
    for count in (2, 3):
        cases.write_text("\n".join(map(json.dumps, rows[:count])))
        capsys.readouterr()
        assert study.main(command) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "misread: put the ball" in printed
    assert "b 0/2 (0%) 0 1/2 (50%) 0 0 1/2 (50%)" in printed
    assert "all 1/3 (33%)" in printed
    assert len(out.read_text().splitlines()) == 3
    assert study.main([*command, "--limit", "1"]) == 0
    assert "all 1/1 (100%)" in " ".join(capsys.readouterr().out.split())
    assert study.main([*command, "--interpreter", "absent"]) == 2


@pytest.mark.parametrize(("text", "fault"), [("", "no instructions"), ("\n{}", "line 2")])
def test_a_bad_file_is_refused(tmp_path, capsys, text, fault):
    (tmp_path / "cases.jsonl").write_text(text)
    assert study.main([str(tmp_path / "cases.jsonl")]) == 2
    assert fault in capsys.readouterr().err
