"""The prompting study's flow of information, with a scripted bench in place of Gazebo.

Here a prompt succeeds if it starts with "put", and the agent's success detector is always wrong.
"""

from types import SimpleNamespace

import pytest

from edge_vla_agent.skills import CallResult
from edge_vla_common.errors import ErrorCode, InputError
from edge_vla_common.types.result import Outcome
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_eval.studies.prompting.procedure import Journal, Study, load_cases
from edge_vla_eval.studies.prompting.reporting import format_summary, summarise

CASES = load_cases("policy", None)
PROPOSAL = {"action": "on", "object_m": (0.63, 0.01, 0.02), "target_m": (0.37, 0.0, 0.0)}


class Bench:
    def __init__(self):
        self.stored, self.memory, self.shown, self.calls = {}, [], [], 0

    def run(self, trial):
        prompt = trial.arguments["prompt"]
        success = prompt.startswith("put")
        labels = {"success": success, "judged_success": not success, "verdict_text": ""}
        fields = {
            "key": trial.key,
            "prompt": prompt,
            "instruction": trial.task.instruction,
            "task": trial.task,
        }
        return self.stored.setdefault(trial.key, SimpleNamespace(**labels, **fields))

    def call(self, setup, skill, arguments, *, dry_run=False):
        self.calls += 1
        self.scene = setup.scene.name if setup else self.scene
        output = {}
        if skill == "teach_prompts":
            taught = [(self.scene, e["prompt"], e["succeeded"]) for e in arguments["examples"]]
            self.memory = taught if arguments["replace"] else self.memory + taught
        elif skill == "explore":
            assert dry_run
            output["tasks"] = [{**PROPOSAL, "instruction": f"put it, {self.scene}"}]
        else:
            words = arguments["instruction"]
            self.shown.append((self.scene, words, self.memory))
            output["prompt"] = f"put: {words}" if "block" in words else words
        return CallResult(
            skill=skill, outcome=Outcome.DONE, code=ErrorCode.OK, message="", output=output
        )


def rows_of(bench, folder, settings=None):
    journal = Journal(RunFolder(folder), settings or {})
    return dict(Study(bench=bench, journal=journal, cases=CASES, explorations=1, seed=0).rows())


def test_examples_are_of_other_scenes_and_exploration_has_only_the_agents_labels(tmp_path):
    rows = rows_of(bench := Bench(), tmp_path)
    assert [words for _, words, _ in bench.shown] == [each.reworded for each in CASES] * 2
    for scene, _, memory in bench.shown[:20]:
        assert len(memory) == 20
        assert all(of != scene and worked == text.startswith("put") for of, text, worked in memory)
    for _, _, memory in bench.shown[20:]:
        assert memory == [("kitchen", "put it, kitchen", False), ("toys", "put it, toys", False)]
    assert str(rows["exploration"][0].task.goals[0]) == "'red cube' on 'carrot'"


def test_the_table_counts_the_simulators_verdicts(tmp_path):
    lines = format_summary(summarise(rows_of(Bench(), tmp_path), CASES)).splitlines()
    assert lines[1].split() == ["original", "16/20", "(80%)", "58%", "to", "92%", "77.5%"]
    assert "0/20 (0%)" in lines[2]
    assert lines[3].endswith("9 changed, 9 fixed, 0 broken")
    assert "2 of 2 tasks succeeded, and the success detector labelled 0 as" in lines[5]


def test_the_report_says_what_is_built_in_only_for_the_reference_policy(tmp_path):
    rows = rows_of(Bench(), tmp_path)
    assert "built in and do not confirm the paper" in format_summary(summarise(rows, CASES))
    assert "built in" not in format_summary(summarise(rows, CASES, policy="pi0"))


def test_a_resumed_study_chooses_nothing_again_and_refuses_other_settings(tmp_path):
    first, again = rows_of(Bench(), tmp_path), rows_of(bench := Bench(), tmp_path)
    assert (again, bench.calls) == (first, 0)
    with pytest.raises(InputError, match="other settings"):
        rows_of(bench, tmp_path, {"seed": 1})
    (tmp_path / "prompts.json").write_text("[")
    with pytest.raises(InputError, match="damaged"):
        rows_of(bench, tmp_path)


def test_rewordings_must_fit_the_suite_and_span_two_scenes(tmp_path):
    with pytest.raises(InputError, match="not a plain task of the suite showcase"):
        load_cases("showcase", None)
    path = tmp_path / "mine.yaml"
    path.write_text("format: 1\nrewordings: {pick up the red cube: lift it}")
    with pytest.raises(InputError, match="two scenes"):
        load_cases("showcase", path)
