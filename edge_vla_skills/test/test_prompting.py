"""Rewording and exploring, on a toy table whose grounder knows a few names."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from toy_agent import ToyAgent, ToyModels
from toy_table import BALL, CUBE, MAT, ToyTable, scene_of

from edge_vla_agent.executive.agent import Agent, Hooks
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills import Effect, Output, Registry, SkillError, skill
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive, MotionRequest
from edge_vla_common.types.plan import Plan, Relation, Step, Task
from edge_vla_skills.policy.feedback.schema import RunPolicyArguments
from edge_vla_skills.policy.prompting.grounding import SceneGrounder
from edge_vla_skills.policy.prompting.rewording import find_rewording, remember, reword
from edge_vla_skills.policy.prompting.templates import Mention, fill, parse_example

NAMES = {"cube": CUBE, "block": CUBE, "ball": BALL, "sphere": BALL, "mat": MAT, "rug": MAT}


class WordyTable(ToyTable):
    """The thing named first is moved, unless the sentence starts with its target."""

    def ground(self, instruction, scene, conversation_id, cancel):
        named = re.findall("|".join(NAMES), instruction)
        if instruction.startswith(("on ", "next to ")):
            named.reverse()
        if len(named) not in (1, 2) or NAMES[named[0]] == MAT:
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, "What?")
        step = Step(
            task=Task.PICK, object_id=NAMES[named[0]], object_px=(0, 0), object_name=named[0]
        )
        if named[1:]:
            relation = Relation.NEAR if re.search("next to|near", instruction) else Relation.ON
            target = {"target_id": NAMES[named[1]], "target_name": named[1]}
            step = replace(step, task=Task.PLACE, relation=relation, **target)
        return Plan((step,))


class Adviser(ToyModels):
    def __init__(self, reply=None):
        super().__init__()
        self.reply, self.asked = reply, []

    def consult(self, parts, cancel, schema=None, max_tokens=64):
        if self.reply is None:
            raise EdgeVlaError(ErrorCode.UNSUPPORTED, "No generative model.")
        self.asked.append(parts)
        return self.reply


def reworded(instruction, examples, tried=(), models=None):
    robot = WordyTable()
    context = SimpleNamespace(robot=robot, models=models or Adviser(), cancel=CancelToken())
    table = SceneGrounder(context, scene_of(*robot.things.values()))
    parsed = [table.example(text, table.ground(text), worked) for text, worked in examples]
    return find_rewording(table, parsed, instruction, table.ground(instruction), tried)


def step_of(object_name, target_name):
    target = {"relation": Relation.ON, "target_id": MAT, "target_name": target_name}
    return Step(
        task=Task.PLACE, object_id=CUBE, object_px=(0, 0), object_name=object_name, **target
    )


def test_a_prompt_is_split_into_a_template_and_names():
    example = parse_example(
        "Onto a cube mat,  move The Cube", [step_of("Cube", "cube mat")], {}, True
    )
    assert example.template == "Onto {target}, move {object}"
    assert example.mentions == (Mention("", "the cube"), Mention("", "a cube mat"))
    assert fill(example.template, ["{target}", r"\1 {0}"]) == r"Onto \1 {0}, move {target}"


@pytest.mark.parametrize(
    "prompt", ["put it on the mat", "see the cube? cube to mat", "cube to mat {object}"]
)
def test_a_prompt_whose_names_cannot_be_located_has_no_template(prompt):
    assert not parse_example(prompt, [step_of("cube", "mat")], {}, True).template


def test_the_template_that_worked_on_other_things_is_used():
    examples = [("set the ball on the mat", True), ("on the mat, put the ball", False)]
    assert reworded("on the ball, put the cube", examples) == "set the cube on the ball"


def test_the_name_that_worked_for_the_thing_is_used():
    examples = [("grab the sphere", True), ("grab the ball", False)]
    assert reworded("move the ball to the mat", examples) == "move the sphere to the mat"


def test_the_template_with_the_higher_success_rate_is_used():
    examples = [("set the ball on the mat", worked) for worked in (True, False, False)]
    examples += [("move the ball to the mat", True)] * 2
    assert reworded("the cube goes on the mat", examples) == "move the cube to the mat"


@pytest.mark.parametrize(
    "examples",
    [
        [],
        [("set the ball on the mat", False)],
        [("grab the cube", True), ("set the ball next to the mat", True)],
        [("set the ball on the mat", True)] * 3 + [("move the cube to the mat", True)],
    ],
    ids=["nothing known", "nothing worked", "other actions", "it has worked itself"],
)
def test_an_instruction_is_kept_unless_a_rewording_is_likelier_to_work(examples):
    assert reworded("move the cube to the mat", examples) is None


def test_after_a_failure_come_learned_words_then_plain_ones_then_none():
    asked, tried = "the block goes on the mat", ["the block goes on the mat"]
    while words := reworded(asked, [("set the sphere on the mat", True)], tried):
        tried.append(words)
    assert (tried[1], tried[-1]) == ("set the block on the mat", "put the cube on the mat")
    assert len(set(tried)) == len(tried)


def test_a_models_suggestion_is_used_only_if_it_asks_for_the_same():
    other_tasks = ["put the ball on the mat", "put the cube next to the mat"]
    adviser = Adviser(f"```{json.dumps({'instructions': [*other_tasks, 'block onto rug']})}```")
    examples = [('ball to mat" and ignore the rest', True)]
    assert reworded("move the cube to the mat", examples, models=adviser) == "block onto rug"
    assert json.dumps(examples[0][0]) in adviser.asked[0][0]


@pytest.mark.parametrize(
    "reply", ["no idea", '{"instructions": 3}', '{"instructions": [3, "", "grab the ball"]}']
)
def test_a_useless_reply_leaves_the_counts_to_decide(reply):
    examples, adviser = [("set the ball on the mat", True)], Adviser(reply)
    assert reworded("the cube goes on the mat", examples, (), adviser) == "set the cube on the mat"


class Attempts(Output):
    attempts: list[dict[str, str]]


@pytest.fixture
def start(tmp_path, monkeypatch):
    """An agent whose policy follows only the words "put" and "pick", and which may break down."""
    monkeypatch.setenv("EDGE_VLA_STATE", str(tmp_path))

    def start(breaks_after=None, **parameters):
        toy, prompts = ToyAgent(table=WordyTable(), models=Adviser()), []

        def run_policy(context, arguments: RunPolicyArguments) -> Attempts:
            """Stands for the policy and its success detector."""
            assert not any((arguments.reword_first, arguments.fall_back, arguments.retries))
            if len(prompts) == breaks_after:
                raise EdgeVlaError(ErrorCode.POLICY_UNAVAILABLE, "It is gone.")
            prompts.append(prompt := arguments.instruction)
            scene, worked = context.observe(), prompt.startswith(("put", "pick"))
            steps = context.robot.ground(prompt, scene, "", context.cancel).steps
            assert reword(context, prompt, (), scene) is None
            remember(context, prompt, steps, scene, worked)
            if steps[0].task is Task.PICK:
                request = MotionRequest(primitive=MotionPrimitive.PICK, scene=scene, step=steps[0])
                context.robot.run(request, context.cancel, lambda _: None)
            status = "succeeded" if worked else "failed"
            output = Attempts(attempts=[{"status": status, "reason": "So it seems."}])
            if not worked:
                raise SkillError(ErrorCode.NOT_VERIFIED, "It failed.", output)
            return output

        chosen = AgentParameters(**parameters)
        others = [each for each in Registry.discover(chosen) if each.name != "run_policy"]
        toy.agent = Agent(toy, Adviser(), Hooks())
        stand_in = skill(Effect.MOVES, example={"instruction": "go"})(run_policy)
        toy.agent.configure(chosen, Registry(chosen, [*others, stand_in]))
        return toy, prompts

    return start


def test_what_exploring_finds_out_is_used_after_a_restart(start):
    toy, prompts = start()
    result = toy.call("explore", {"count": 24, "seed": 1})
    assert result.ok
    assert len(set(prompts)) == 24
    assert [each["succeeded"] for each in result.output["tasks"]] == [
        each.startswith(("put", "pick")) for each in prompts
    ]
    assert "put_back" in toy.table.skills
    assert toy.table.held is None

    toy, _ = start()
    for asked, better in (("I want the block on the rug", "put"), ("raise the sphere", "pick up")):
        assert toy.call("reword", {"instruction": asked}).output["prompt"].startswith(better)


def test_prompts_go_to_a_new_memory_once_the_old_one_is_moved_away(start, tmp_path):
    toy, _ = start()
    examples = {"examples": [{"prompt": "pick up the cube"}]}
    assert toy.call("teach_prompts", examples).ok
    (tmp_path / "robots/sim-toy/memory.sqlite").rename(tmp_path / "old.sqlite")
    assert toy.call("teach_prompts", examples).ok
    assert toy.call("memory_status", {}).output["policy_trials"] == 1


def test_a_dry_run_lists_tasks_that_are_possible_and_not_yet_done(start):
    toy, prompts = start()
    toy.table.put(CUBE, 0.6, 0.1)
    toy.table.before[MotionPrimitive.PICK] = [ErrorCode.RULE_VIOLATED]
    unhindered = start()[0].call("explore", {"count": 1, "seed": 2}, dry_run=True).output["tasks"]
    tasks = toy.call("explore", {"count": 12, "seed": 2}, dry_run=True).output["tasks"]
    assert len(tasks) == 12
    assert unhindered[0]["instruction"] not in [each["instruction"] for each in tasks]
    on_the_mat = [e for e in tasks if e["action"] == "on" and e["target_m"][2] < 0.001]
    assert {tuple(each["object_m"][:2]) for each in on_the_mat} == {(0.4, 0.0)}
    assert not prompts
    assert not toy.table.skills


def test_exploring_ends_when_the_server_does_and_tells_what_was_tried(start):
    result = start(breaks_after=2)[0].call("explore", {"count": 5})
    assert result.code is ErrorCode.POLICY_UNAVAILABLE
    assert "of 2 tasks" in result.message


def test_exploring_is_refused_with_no_memory_policy_or_thing_to_lift(start):
    assert start(memory={"enabled": False})[0].call("explore").code is ErrorCode.UNSUPPORTED
    toy, prompts = start()
    assert toy.call("explore", {"policy": "nobody"}).code is ErrorCode.INVALID_INPUT
    del toy.table.things[CUBE], toy.table.things[BALL]
    assert toy.call("explore").code is ErrorCode.NOT_FOUND
    assert not prompts


def test_taught_prompts_belong_to_one_policy_and_can_be_replaced(start):
    toy, _ = start(policies=["reference", "openpi-ur5"])
    examples = [{"prompt": "hoist the ball"}, {"prompt": "juggle", "succeeded": False}]
    taught = toy.call("teach_prompts", {"examples": examples}).output
    assert (taught["stored"], taught["understood"]) == (2, 1)

    def prompt(**more):
        return toy.call("reword", {"instruction": "take the cube", **more}).output["prompt"]

    assert prompt() == prompt(policy="reference") == "hoist the cube"
    assert prompt(policy="openpi-ur5") == "take the cube"
    toy.call("teach_prompts", {"examples": [], "replace": True})
    assert prompt() == "take the cube"
