"""Getting an instruction done by a policy: stop, retry, reword or fall back, within a budget."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from edge_vla_agent.executive.wording import achievement, describe_plan, quoted
from edge_vla_agent.skills import SkillContext, SkillError
from edge_vla_agent.storage import state_folder
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_common.types.motion import MotionPrimitive
from edge_vla_common.types.plan import Step, check_instruction
from edge_vla_common.types.result import Outcome
from edge_vla_common.types.scene import Scene
from edge_vla_skills.policy.catalog import load_policy
from edge_vla_skills.policy.feedback import episode_files
from edge_vla_skills.policy.feedback.attempt import PolicyAttempt, Trial, move
from edge_vla_skills.policy.feedback.episode import Episode
from edge_vla_skills.policy.feedback.geometric import (
    GeometricSuccessDetector,
    lasting_steps,
    moved_bystanders,
)
from edge_vla_skills.policy.feedback.handling import successors, trace_handling, with_old_ids
from edge_vla_skills.policy.feedback.interface import (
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
from edge_vla_skills.policy.feedback.vlm import MAX_REPLY_TOKENS, Example, VlmSuccessDetector
from edge_vla_skills.policy.prompting import remember, reword

# Our grounding has no steps for these, though a policy may know what is meant.
_BEYOND_OUR_GROUNDING = {
    ErrorCode.NOT_UNDERSTOOD,
    ErrorCode.UNSUPPORTED,
    ErrorCode.NOT_FOUND,
    ErrorCode.AMBIGUOUS,
}
# These say nothing about the words, and another try would meet them again.
_SERVER_FAULTS = {ErrorCode.POLICY_UNAVAILABLE, ErrorCode.POLICY_TIMEOUT}
# The policy went for the right thing, so the same words come before others.
_BAD_LUCK = {Cause.DROPPED, Cause.EMPTY_GRASP}


class Supervisor:
    """One call of ``run_policy``."""

    def __init__(self, context: SkillContext, arguments: RunPolicyArguments) -> None:
        self._context = context
        self._arguments = arguments
        parameters = context.parameters
        self._geometric = GeometricSuccessDetector(parameters.feedback, parameters.tolerances)
        self._deadline = time.monotonic() + arguments.budget_s
        self._retries, self._rewordings = arguments.retries, arguments.rewordings
        self._attempts: list[Attempt] = []
        self._warnings: list[str] = []
        self._steps: tuple[Step, ...] = ()
        self._scene: Scene

    def run(self) -> RunPolicyOutput:
        """Once the policy has been started, an error carries the output too."""
        arguments = self._arguments
        for text in (arguments.instruction, arguments.prompt or arguments.instruction):
            check_instruction(text)
        load_policy(self._context.parameters.policies, arguments.policy)
        judges = [self._geometric, *self._vlm_judges()]
        self._ground()
        if self._context.dry_run:
            plan = describe_plan(self._steps) if self._steps else "I could not check the result."
            return self._output(f"I would ask the policy. {plan}", succeeded=False)
        try:
            return self._output(self._pursue(judges), succeeded=True)
        except EdgeVlaError as error:
            if not self._attempts:
                raise
            if self._context.robot.arm_state().holding:
                self._warnings.append("The hand still holds its load.")
            output = self._output(error.message, succeeded=False)
            raise SkillError(error.code, output.message, output) from error

    def _vlm_judges(self) -> list[SuccessDetector]:
        context, name = self._context, self._arguments.judge
        if name is JudgeName.GEOMETRIC:
            return []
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
        # A stack with no such model must say so before the arm moves.
        context.models.consult(["Answer yes."], context.cancel, max_tokens=1)
        consult = partial(context.models.consult, max_tokens=MAX_REPLY_TOKENS)
        return [VlmSuccessDetector(name, consult, parameters, examples)]

    def _ground(self) -> None:
        context = self._context
        self._scene = context.observe()
        arm = context.robot.arm_state()
        # Also with a load: a grip can be the only evidence, and control's last word may be old.
        if not context.dry_run and (arm.holding or not arm.at_home):
            self._go_home_and_look()
        try:
            self._steps = self._steps_now()
        except EdgeVlaError as error:
            if self._arguments.require_grounding or error.code not in _BEYOND_OUR_GROUNDING:
                raise

    def _steps_now(self) -> tuple[Step, ...]:
        context = self._context
        steps = context.robot.ground(
            self._arguments.instruction, self._scene, context.conversation_id, context.cancel
        ).steps
        if not steps:
            raise EdgeVlaError(ErrorCode.NOT_UNDERSTOOD, "I found nothing to do in that.")
        if steps[-1].resume_id:
            raise EdgeVlaError(
                ErrorCode.UNSUPPORTED,
                "I cannot foresee every step of that, so I could not check a policy's work. "
                f"{steps[-1].note or 'Ask for one thing at a time.'}",
            )
        return tuple(replace(step, resume_id="") for step in steps)

    def _pursue(self, judges: Sequence[SuccessDetector]) -> str:
        """Say what the sensors show done, or raise why they do not."""
        arguments, robot = self._arguments, self._context.robot
        if self._geometric.is_done_already(self._steps, self._scene, robot.arm_state()):
            return self._achieved()
        if self._steps and robot.arm_state().held_id != self._steps[0].object_id:
            self._put_back()
        better = self._reworded() if arguments.reword_first and not arguments.prompt else None
        choice: tuple[Method, str] | None
        choice = (Method.POLICY, arguments.prompt or better or arguments.instruction)
        while choice:
            trial = self._try_policy(judges, *choice)
            failure = _failure_of(trial)
            if failure.code is ErrorCode.RULE_VIOLATED:
                if arguments.tidy_up:
                    with self._on_the_side():
                        self._put_back()
                raise failure
            if trial.verdict.status is Status.SUCCEEDED:
                setbacks = [f"Before that: {each.reason}" for each in self._attempts[:-1]]
                return " ".join([trial.verdict.reason, *setbacks])
            may_try_again = self._may_try_again(trial)
            has_more = may_try_again or self._may_fall_back()
            if has_more or arguments.tidy_up:
                self._recover(trial, failure)
            arm = robot.arm_state()
            if has_more and self._geometric.is_done_already(self._steps, self._scene, arm):
                return f"{self._achieved()} Before that: {trial.verdict.reason}"
            choice = self._choose(trial) if may_try_again else None
        if self._may_fall_back():
            return self._fall_back(failure)
        if time.monotonic() > self._deadline:
            self._warnings.append(f"The budget of {arguments.budget_s:g} s is spent.")
        raise failure

    def _try_policy(self, judges: Sequence[SuccessDetector], method: Method, prompt: str) -> Trial:
        context, arguments = self._context, self._arguments
        context.report(f"Attempt {len(self._attempts) + 1} ({method.value}): {quoted(prompt)}")
        start = Episode(instruction=arguments.instruction, steps=self._steps, before=self._scene)
        attempt, started_at = PolicyAttempt(context, arguments, judges), time.monotonic()

        def note(status: Status, cause: Cause | None, reason: str, ended: str) -> Attempt:
            return Attempt(
                method=method,
                prompt=prompt,
                status=status,
                cause=cause,
                reason=reason,
                ended=ended,
                duration_s=round(time.monotonic() - started_at, 2),
                reports=attempt.reports,
            )

        try:
            trial = attempt.run(start, prompt)
        except EdgeVlaError as error:
            self._attempts.append(note(Status.FAILED, None, error.message, error.code.name))
            raise
        assert trial.episode.after
        verdict, folder, self._scene = trial.verdict, "", trial.episode.after.scene
        reason = f"{trial.fault.message} {verdict.reason}" if trial.fault else verdict.reason
        if arguments.keep_episodes:
            with self._on_the_side():
                parent = state_folder(context.parameters) / "episodes"
                most = context.parameters.feedback.max_episodes
                folder = str(episode_files.keep_episode(trial.episode, parent, most))
        noted = note(verdict.status, verdict.cause, reason, trial.ended)
        self._attempts.append(noted.model_copy(update={"episode": folder}))
        if arguments.learn and self._steps and not _is_servers_fault(trial):
            succeeded = verdict.status is Status.SUCCEEDED
            with self._on_the_side():
                remember(
                    context, prompt, self._steps, start.before, succeeded, policy=arguments.policy
                )
        return trial

    def _may_try_again(self, trial: Trial) -> bool:
        # With no steps to check, it may well have worked, unless a VLM judge says that it has not.
        is_known_failure = bool(self._steps) or any(
            each.final and each.cause and each.judge is not JudgeName.GEOMETRIC
            for each in self._attempts[-1].reports
        )
        has_tries = self._retries + self._rewordings > 0 and time.monotonic() <= self._deadline
        return is_known_failure and has_tries and not _is_servers_fault(trial)

    def _choose(self, trial: Trial) -> tuple[Method, str] | None:
        """The policy's next try, if there is one."""
        is_bad_luck = self._retries > 0 and trial.verdict.cause in _BAD_LUCK
        if self._rewordings and not is_bad_luck and (words := self._reworded()):
            self._rewordings -= 1
            return Method.REWORDED, words
        if self._retries:
            self._retries -= 1
            return Method.RETRY, self._attempts[-1].prompt
        return None

    def _reworded(self) -> str | None:
        arguments, tried = self._arguments, [each.prompt for each in self._attempts]
        if self._steps:
            with self._on_the_side():
                return reword(
                    self._context,
                    arguments.instruction,
                    self._steps,
                    self._scene,
                    tried,
                    policy=arguments.policy,
                )
        return None

    def _recover(self, trial: Trial, failure: EdgeVlaError) -> None:
        """Have the hand empty and the table in view, or raise if the table has been upset."""
        episode = trial.episode
        if not self._steps:
            return
        try:
            self._put_back()
            if not self._context.robot.arm_state().at_home:
                self._go_home_and_look()
        except EdgeVlaError as error:
            message = f"{failure.message} I could not finish tidying up: {error.message}"
            raise EdgeVlaError(error.code, message) from error
        renamed = successors(trace_handling(episode.before, episode.moments).expected, self._scene)
        scene, tolerances = with_old_ids(self._scene, renamed), self._context.parameters.tolerances
        # The next try would start from the new look, and take the damage for granted.
        if moved := next(moved_bystanders(self._steps, episode.before, scene, tolerances), None):
            raise EdgeVlaError(
                ErrorCode.NOT_VERIFIED,
                f"{failure.message} What stood at pixel {list(moved.pixel)} is no longer there, "
                "so I try no more. Check the table.",
            )
        # Nor does putting a wrong thing back undo that it was taken.
        if self._geometric.has_upset_the_table(episode):
            raise EdgeVlaError(
                ErrorCode.NOT_VERIFIED,
                f"{failure.message} The policy moved a thing that it should have left alone, "
                "so I try no more. Check the table.",
            )
        self._steps = tuple(
            replace(
                step,
                object_id=renamed.get(step.object_id, step.object_id),
                target_id=renamed.get(step.target_id, step.target_id),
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
        instruction, started_at = self._arguments.instruction, time.monotonic()
        self._context.report(f"Attempt {len(self._attempts) + 1} (planned)")
        # Not grounded again: "the leftmost cube" may be another now that the policy has moved it.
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
            move(self._context, MotionPrimitive.PUT_BACK, self._scene)
            self._go_home_and_look()

    def _go_home_and_look(self) -> None:
        move(self._context, MotionPrimitive.HOME, self._scene)
        self._scene = self._context.observe()

    def _achieved(self) -> str:
        return " ".join(map(achievement, lasting_steps(self._steps)))

    @contextmanager
    def _on_the_side(self) -> Iterator[None]:
        """What fails in here is told, but does not change the outcome."""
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


def _is_servers_fault(trial: Trial) -> bool:
    return trial.fault is not None and trial.fault.code in _SERVER_FAULTS


def _failure_of(trial: Trial) -> EdgeVlaError:
    return trial.fault or EdgeVlaError(ErrorCode.NOT_VERIFIED, trial.verdict.reason)
