"""The recovery logic of ``run_policy``: retry, reword or fall back to planned motion."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from edge_vla_agent.skills import SkillContext, SkillError
from edge_vla_agent.state import EPISODES_FOLDER, robot_folder
from edge_vla_agent.wording import achievement, arm_report, describe_plan, quoted
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Step, check_instruction
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.scene import Scene
from edge_vla_skills.errors import suppress_codes
from edge_vla_skills.policy.feedback import episode_files
from edge_vla_skills.policy.feedback.attempt import PolicyAttempt
from edge_vla_skills.policy.feedback.episode import Episode
from edge_vla_skills.policy.feedback.geometric import (
    GeometricSuccessDetector,
    lasting_steps,
    moved_bystander,
)
from edge_vla_skills.policy.feedback.grasp_history import infer_grasps
from edge_vla_skills.policy.feedback.schema import (
    Attempt,
    Method,
    RunPolicyArguments,
    RunPolicyOutput,
)
from edge_vla_skills.policy.feedback.success_detector import (
    Cause,
    JudgeName,
    Status,
    SuccessDetector,
)
from edge_vla_skills.policy.feedback.vlm import Example, VlmSuccessDetector
from edge_vla_skills.policy.mapping import load_policy
from edge_vla_skills.policy.prompting.rewording import remember, reword
from edge_vla_skills.policy.rollout import run_primitive

# Grounding errors that `require_grounding=False` ignores, since the policy may still understand.
_UNGROUNDABLE_CODES = {
    ErrorCode.NOT_UNDERSTOOD,
    ErrorCode.UNSUPPORTED,
    ErrorCode.NOT_FOUND,
    ErrorCode.AMBIGUOUS,
}
# These failures say nothing about the prompt, and a retry would fail in the same way.
_SERVER_FAULTS = {ErrorCode.POLICY_UNAVAILABLE, ErrorCode.POLICY_TIMEOUT}
# The policy chose the right entity, so the same prompt is retried before a reworded one.
_GRASP_FAILURES = {Cause.DROPPED, Cause.EMPTY_GRASP}


class Supervisor:
    """Carries out one call of ``run_policy``."""

    def __init__(self, context: SkillContext, arguments: RunPolicyArguments) -> None:
        self._context, self._arguments = context, arguments
        parameters = context.parameters
        self._geometric_detector = GeometricSuccessDetector(
            parameters.feedback, parameters.tolerances
        )
        self._detectors: list[SuccessDetector] = [self._geometric_detector]
        self._deadline = time.monotonic() + arguments.budget_s
        self._retries_left, self._rewordings_left = arguments.retries, arguments.rewordings
        self._attempts: list[Attempt] = []
        self._warnings: list[str] = []
        self._steps: tuple[Step, ...] = ()
        # Old id to new id, for entities that perception lost and re-detected in the last attempt.
        self._new_ids: dict[int, int] = {}
        self._scene: Scene

    def run(self) -> RunPolicyOutput:
        """Return the output. After the first attempt, failures are `SkillError`s that carry it."""
        arguments = self._arguments
        for text in (arguments.instruction, arguments.prompt or arguments.instruction):
            check_instruction(text)
        load_policy(self._context.parameters.policies, arguments.policy)  # Fail before any motion.
        if arguments.judge is not JudgeName.GEOMETRIC:
            self._detectors.append(self._vlm_detector())
        self._ground()
        if self._context.dry_run:
            plan = describe_plan(self._steps) if self._steps else "I could not check the result."
            return self._output(f"I would ask the policy. {plan}", succeeded=False)
        try:
            message = self._attempt_until_done()
        except EdgeVlaError as error:
            if not self._attempts:
                raise
            arm = self._context.robot.arm_state()
            if arm.holding or not arm.is_current:
                self._warnings.append(arm_report(arm))
            output = self._output(error.message, succeeded=False)
            raise SkillError(error.code, output.message, output) from error
        for step in self._steps:
            self._context.tally.note_done(
                replace(step, object_id=self._new_ids.get(step.object_id, step.object_id))
            )
        return self._output(message, succeeded=True)

    def _vlm_detector(self) -> SuccessDetector:
        context, name = self._context, self._arguments.judge
        parameters = context.parameters.feedback
        examples: list[Example] = []
        if name.needs_examples:
            if not parameters.examples_folder:
                raise ConfigurationError(
                    f"The judge '{name.value}' needs examples. Record some with `edge-vla judges "
                    "record`, and name their folder in the parameter feedback.examples_folder."
                )
            folders = episode_files.labelled_folders(Path(parameters.examples_folder).expanduser())
            chosen = episode_files.choose_examples(folders, parameters.examples)
            examples = [episode_files.load_example(each) for each in chosen]
        # Fail before the arm moves if no generative model is available.
        context.models.consult(["Answer yes."], context.cancel, max_tokens=1)
        # 0 selects the reasoning node's token limit, so a thinking model can reach its answer.
        consult = partial(context.models.consult, max_tokens=0)
        return VlmSuccessDetector(name, consult, parameters, examples)

    def _ground(self) -> None:
        """Observe with the arm at home, and ground the instruction in that scene."""
        context = self._context
        self._scene = context.observe()
        arm = context.robot.arm_state()
        # If holding an object, always move: that refreshes the grip state, which verifies a pick.
        if not context.dry_run and (arm.holding or not arm.at_home):
            self._go_home_and_observe()
        with suppress_codes(*(() if self._arguments.require_grounding else _UNGROUNDABLE_CODES)):
            self._steps = self._grounded_steps()

    def _grounded_steps(self) -> tuple[Step, ...]:
        context = self._context
        steps = context.robot.ground(
            self._arguments.instruction, self._scene, context.conversation_id, context.cancel
        ).steps
        if not steps:
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, "I found nothing to do in that.")
        if steps[-1].resume_id:  # The rest of the plan depends on a later observation.
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                "I cannot foresee every step of that, so I could not check a policy's work. "
                f"{steps[-1].note or 'Ask for one thing at a time.'}",
            )
        return tuple(replace(step, resume_id="") for step in steps)

    def _attempt_until_done(self) -> str:
        """Make attempts until one succeeds. Return the message for that, or raise the failure."""
        arguments, robot = self._arguments, self._context.robot
        if self._geometric_detector.is_done_already(self._steps, self._scene, robot.arm_state()):
            return self._success_message()
        if self._steps and robot.arm_state().held_id != self._steps[0].object_id:
            self._put_back()
        better_prompt = (
            self._reworded_prompt() if arguments.reword_first and not arguments.prompt else None
        )
        next_attempt: tuple[Method, str] | None
        next_attempt = (Method.POLICY, arguments.prompt or better_prompt or arguments.instruction)
        while next_attempt:
            result = self._try_policy(*next_attempt)
            failure = result.fault or EdgeVlaError(ErrorCode.NOT_VERIFIED, result.verdict.reason)
            if failure.code is ErrorCode.RULE_VIOLATED:
                if arguments.tidy_up:
                    with self._errors_as_warnings():
                        self._put_back()
                raise failure
            if result.verdict.status is Status.SUCCEEDED:
                earlier_failures = [f"Before that: {each.reason}" for each in self._attempts[:-1]]
                return " ".join([result.verdict.reason, *earlier_failures])
            may_try_again = self._may_try_again(result)
            will_continue = may_try_again or self._may_fall_back()
            if will_continue or arguments.tidy_up:
                self._recover(result, failure)
            arm = robot.arm_state()
            if will_continue and self._geometric_detector.is_done_already(
                self._steps, self._scene, arm
            ):
                return f"{self._success_message()} Before that: {result.verdict.reason}"
            next_attempt = self._next_attempt(result) if may_try_again else None
        if self._may_fall_back():
            return self._fall_back(failure)
        if time.monotonic() > self._deadline:
            self._warnings.append(f"The budget of {arguments.budget_s:g} s is spent.")
        raise failure

    def _try_policy(self, method: Method, prompt: str) -> PolicyAttempt:
        """Run one attempt, add it to the output, and store its episode and prompt if asked to."""
        context, arguments, before = self._context, self._arguments, self._scene
        context.report(f"Attempt {len(self._attempts) + 1} ({method.value}): {quoted(prompt)}")
        entry = Attempt(
            method=method, prompt=prompt, status=Status.FAILED, reason="", ended="", duration_s=0
        )
        self._attempts.append(entry)
        result = PolicyAttempt(context, arguments, self._detectors, entry)
        drops_before = context.tally.effects.drops
        result.run(Episode(instruction=arguments.instruction, steps=self._steps, before=before))
        assert result.episode.after
        self._scene = result.episode.after.scene
        history, drop_m = infer_grasps(result.episode), context.parameters.feedback.drop_m
        falls_m = [(each.entity.id, each.fall_m) for each in history.grasps if each.entity]
        self._new_ids = history.new_ids(self._scene)
        context.tally.note_policy(
            [each for each, _ in falls_m],
            [each for each, fall_m in falls_m if fall_m > drop_m],
            self._new_ids,
            drops_before,
        )
        if arguments.keep_episodes:
            with self._errors_as_warnings():
                parent = robot_folder(context.parameters) / EPISODES_FOLDER
                limit = context.parameters.feedback.max_episodes
                entry.episode = str(episode_files.keep_episode(result.episode, parent, limit))
        if arguments.learn and self._steps and not _is_server_fault(result):
            succeeded = entry.status is Status.SUCCEEDED
            with self._errors_as_warnings():
                remember(context, prompt, self._steps, before, succeeded, arguments.policy)
        return result

    def _may_try_again(self, result: PolicyAttempt) -> bool:
        # Without steps to check, the attempt may have worked, unless a VLM says that it failed.
        is_known_failure = bool(self._steps) or any(
            each.final and each.cause and each.judge is not JudgeName.GEOMETRIC
            for each in self._attempts[-1].reports
        )
        has_tries = (
            self._retries_left + self._rewordings_left > 0 and time.monotonic() <= self._deadline
        )
        return is_known_failure and has_tries and not _is_server_fault(result)

    def _next_attempt(self, result: PolicyAttempt) -> tuple[Method, str] | None:
        """The method and the prompt of the policy's next attempt, if any remains."""
        prefers_retry = self._retries_left > 0 and result.verdict.cause in _GRASP_FAILURES
        if self._rewordings_left and not prefers_retry and (prompt := self._reworded_prompt()):
            self._rewordings_left -= 1
            return Method.REWORDED, prompt
        if self._retries_left:
            self._retries_left -= 1
            return Method.RETRY, self._attempts[-1].prompt
        return None

    def _reworded_prompt(self) -> str | None:
        """A better prompt that has not been tried yet, if there is one."""
        instruction, policy = self._arguments.instruction, self._arguments.policy
        tried = [each.prompt for each in self._attempts]
        if self._steps:
            with self._errors_as_warnings():
                return reword(self._context, instruction, self._steps, self._scene, tried, policy)
        return None

    def _recover(self, result: PolicyAttempt, failure: EdgeVlaError) -> None:
        """Empty the gripper and go home. Raise if the scene is too disturbed for another try."""
        episode = result.episode
        if not self._steps:
            return
        try:
            self._put_back()
            if not self._context.robot.arm_state().at_home:
                self._go_home_and_observe()
        except EdgeVlaError as error:
            message = f"{failure.message} I could not finish tidying up: {error.message}"
            raise EdgeVlaError(error.code, message) from error
        history = infer_grasps(episode)
        new_ids, scene = history.new_ids(self._scene), history.with_old_ids(self._scene)
        # The next attempt would start from the new scene, and so would not notice this change.
        bystander = moved_bystander(episode, scene, self._context.parameters.tolerances)
        # Taking a wrong entity is a failure even if it has been put back.
        if bystander or self._geometric_detector.has_disturbed_scene(episode):
            disturbance = (
                f"What stood at pixel {list(bystander.pixel)} is no longer there"
                if bystander
                else "The policy moved a thing that it should have left alone"
            )
            message = f"{failure.message} {disturbance}, so I stopped. Check the table."
            raise EdgeVlaError(ErrorCode.NOT_VERIFIED, message)
        self._steps = tuple(
            replace(
                step,
                object_id=new_ids.get(step.object_id, step.object_id),
                target_id=new_ids.get(step.target_id, step.target_id),
            )
            for step in self._steps
        )
        for step in self._steps:
            if self._scene.find(step.object_id) is None:
                raise EdgeVlaError(
                    ErrorCode.ENTITY_LOST,
                    f"{failure.message} I can no longer see {quoted(step.object_name)}.",
                )

    def _may_fall_back(self) -> bool:
        is_in_time = time.monotonic() <= self._deadline
        return self._arguments.fall_back and bool(self._steps) and is_in_time

    def _fall_back(self, failure: EdgeVlaError) -> str:
        """Carry out the steps by planned motion. Return the message for success, or raise."""
        instruction, started_at = self._arguments.instruction, time.monotonic()
        self._context.report(f"Attempt {len(self._attempts) + 1} (planned)")
        # Reuse the steps: after the policy's moves, "the leftmost cube" may mean another cube.
        result = self._context.execute(instruction, lambda _: self._steps)
        is_done = result.outcome is Outcome.DONE
        self._attempts.append(
            Attempt(
                method=Method.PLANNED,
                prompt=instruction,
                status=Status.SUCCEEDED if is_done else Status.FAILED,
                reason=result.message,
                ended=result.code.name,
                duration_s=round(time.monotonic() - started_at, 2),
            )
        )
        if not is_done:
            raise EdgeVlaError(result.code, f"{failure.message} Planned motion: {result.message}")
        return f"{result.message} That was planned motion, after the policy: {failure.message}"

    def _put_back(self) -> None:
        if self._context.robot.arm_state().holding:
            run_primitive(self._context, MotionPrimitive.PUT_BACK, self._scene)
            self._go_home_and_observe()

    def _go_home_and_observe(self) -> None:
        run_primitive(self._context, MotionPrimitive.HOME, self._scene)
        self._scene = self._context.observe()

    def _success_message(self) -> str:
        return " ".join(map(achievement, lasting_steps(self._steps)))

    @contextmanager
    def _errors_as_warnings(self) -> Iterator[None]:
        """Turn an error in the block into a warning, so that it does not change the outcome."""
        try:
            yield
        except EdgeVlaError as error:
            self._context.cancel.raise_if_cancelled()
            if error.message not in self._warnings:
                self._warnings.append(error.message)

    def _output(self, message: str, *, succeeded: bool) -> RunPolicyOutput:
        count = [f"Attempts: {len(self._attempts)}."] if len(self._attempts) > 1 else []
        message = " ".join([message, *count, *self._warnings])
        return RunPolicyOutput(message=message, succeeded=succeeded, attempts=self._attempts)


def _is_server_fault(result: PolicyAttempt) -> bool:
    return result.fault is not None and result.fault.code in _SERVER_FAULTS
