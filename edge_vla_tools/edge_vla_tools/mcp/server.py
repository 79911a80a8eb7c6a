"""The MCP server. It is a client of the agent, so the motion lock, rules and records all apply."""

import contextlib
import itertools
import json
import re
import time
import uuid
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from edge_vla_agent.client import Client
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills import CallResult, Effect, Registry, SkillDescription
from edge_vla_agent.skills.registry import unknown_skill
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_common.types.result import Outcome
from edge_vla_tools.mcp import tools
from edge_vla_tools.mcp.approval import Approvals
from edge_vla_tools.mcp.pending_calls import PendingCall, UndeliveredCalls

_INSTRUCTIONS = (
    "These tools look at a table and move a robot arm over it. Start with describe_scene. For "
    "anything that can be said in plain words, multi-step tasks too, use execute_instruction. "
    'Only the outcome "done" means that the sensors confirmed it. After a time-out, send the same '
    "call again or use get_outcome: neither moves the arm twice."
)
_GET_OUTCOME = "get_outcome"
_POLL_S = 0.02
_PROGRESS_PERIOD_S = 1.0
_DISCOVERY_S = 2.0  # How long the first listing of tools waits to discover a running stack.
# Wait this long for a cancellation's reason. The SDK delivers it after it interrupts the request.
_CANCEL_REASON_DELAY_S = 0.1
_TIMEOUT_REASON = re.compile(r"timed? ?out", re.IGNORECASE)

Context = ServerRequestContext[Any]


@dataclass(frozen=True)
class _ToolRequest:
    """A request for an offered skill, with the state in which it was accepted."""

    context: Context
    params: types.CallToolRequestParams
    skill: SkillDescription
    revisions: list[str]  # The agent refuses a saved program whose revision is not listed.
    stop_count: int  # How many stops had been requested when it arrived.


class RobotServer:
    """Serves skills as tools through ``mcp``, the SDK's server. Handlers share one event loop.

    The stack need not be running yet. With ``read_only``, only skills that change nothing are
    offered. With ``approve``, the client's user is asked before each call that moves the arm.
    """

    def __init__(self, client: Client, *, read_only: bool = False, approve: bool = False) -> None:
        self._client, self._read_only = client, read_only
        self._approvals = Approvals() if approve else None
        self._conversation_id = uuid.uuid4().hex
        self._discovery_deadline_s = time.monotonic() + _DISCOVERY_S
        self._undelivered = UndeliveredCalls()
        self._start_lock = anyio.Lock()
        self._stop_count = 0
        self._timed_out_at_s: dict[object, float] = {}
        self._listed_skills: list[SkillDescription] | None = None
        self._events = InMemorySubscriptionBus()
        self.mcp: Server[Any] = Server(
            "edge-vla",
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._events),
        )
        self.mcp.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._on_cancelled
        )

    @cached_property
    def _installed_skills(self) -> list[SkillDescription]:
        return [spec.described for spec in Registry.discover(AgentParameters(simulated=True))]

    def _is_offered(self, skill: SkillDescription) -> bool:
        return not (self._read_only and skill.effect.changes_things)

    async def _list_tools(self, _: object, __: object) -> types.ListToolsResult:
        while not self._client.is_connected() and time.monotonic() < self._discovery_deadline_s:
            await anyio.sleep(_POLL_S)
        self._listed_skills = await run_sync(self._known_skills)
        offered = filter(self._is_offered, self._listed_skills)
        return types.ListToolsResult(tools=[tools.tool_of(each) for each in offered])

    def _known_skills(self) -> list[SkillDescription]:
        """The running stack's skills or, without a stack, those that are installed."""
        with contextlib.suppress(EdgeVlaError):
            if self._client.is_connected():
                return self._client.list_skills()
        return self._installed_skills

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            if params.name == "stop":  # A stop waits for no skill listing and no other call.
                self._stop_count += 1
                return tools.result_of(await run_sync(self._stop))
            stop_count, approvals = self._stop_count, self._approvals
            async with approvals.guard_call(params.name) if approvals else contextlib.nullcontext():
                skills = {each.name: each for each in await self._refresh_skills(context)}
                skill = self._offered_skill(params.name, skills)
                revisions = sorted({each.revision for each in skills.values()})
                request = _ToolRequest(context, params, skill, revisions, stop_count)
                if skill.effect.changes_things:
                    result = await self._call_state_changing_skill(request)
                else:
                    result = await self._call_read_only_skill(request)
        except EdgeVlaError as error:
            result = CallResult.of_error(params.name, error)
        return tools.result_of(result) if isinstance(result, CallResult) else result

    def _stop(self) -> CallResult:
        """Call the control node's stop service directly, which works even if the agent is down."""
        message = self._client.stop()
        done = CallResult(skill="stop", outcome=Outcome.DONE, code=ErrorCode.OK, message=message)
        return replace(done, output={"message": message})

    def _offered_skill(self, name: str, skills: dict[str, SkillDescription]) -> SkillDescription:
        if name not in skills:
            raise unknown_skill(name, [name for name in skills if self._is_offered(skills[name])])
        if not self._is_offered(skills[name]):
            raise EdgeVlaError(
                ErrorCode.PROHIBITED, f"This server is read-only, and {name} changes things."
            )
        return skills[name]

    async def _refresh_skills(self, context: Context) -> list[SkillDescription]:
        skills = await run_sync(self._client.list_skills)
        if self._listed_skills not in (None, skills):
            self._listed_skills = skills
            if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await self._events.publish(ToolsListChanged())
            else:
                await context.session.send_tool_list_changed()
        return skills

    async def _call_read_only_skill(self, request: _ToolRequest) -> CallResult:
        skill, arguments, call = request.skill, request.params.arguments or {}, PendingCall("")
        if skill.name == _GET_OUTCOME and not arguments.get("key"):
            arguments = arguments | {"key": self._undelivered.latest_key}
        await self._start(call, request, arguments, dry_run=False)
        try:
            result = await self._wait_with_progress(request.context, call)
        finally:
            call.cancel()
        if skill.name == _GET_OUTCOME and result.output.get("result"):
            self._undelivered.mark_delivered(arguments["key"])
        return result

    async def _call_state_changing_skill(
        self, request: _ToolRequest
    ) -> CallResult | types.InputRequiredResult:
        """Call a skill that moves or stores, or attach to the earlier call that this retries."""
        context, params, skill = request.context, request.params, request.skill
        arguments = dict(params.arguments or {})
        options = {name: arguments.pop(name, None) for name in tools.options_of(skill)}
        dry_run, key = options.get("dry_run") or False, options.get("request_key") or ""
        if not (isinstance(dry_run, bool) and isinstance(key, str)):
            raise InputError("dry_run must be true or false, and request_key a string.")
        fingerprint = json.dumps([skill.name, arguments, dry_run, key], sort_keys=True)

        call = await self._retried_call(fingerprint)
        if call is None and self._approvals and skill.effect is Effect.MOVES and not dry_run:
            question = partial(self._approval_question, skill, arguments)
            # Include the revisions, so that editing a saved program invalidates the approval.
            approval_id = json.dumps([fingerprint, request.revisions])
            if prompt := await self._approvals.require(context, params, approval_id, question):
                return prompt
        async with self._start_lock:
            if (call := call or self._undelivered.find(fingerprint)) is None:
                # Honour a stop that arrived meanwhile. The agent cannot stop a call not yet sent.
                if self._stop_count != request.stop_count:
                    raise EdgeVlaError(ErrorCode.STOPPED, "The call was stopped before it began.")
                call = PendingCall(fingerprint, key) if key else PendingCall(fingerprint)
                await self._start(call, request, arguments, dry_run=dry_run)
                self._undelivered.add(call)
                if self._stop_count != request.stop_count:
                    call.goal.cancel()
        result = await self._wait_or_cancel(context, call)
        if skill.effect is Effect.STORES and result.ok:
            with contextlib.suppress(EdgeVlaError):  # The call succeeded even if this fails.
                await self._refresh_skills(context)
        self._undelivered.mark_delivered(call.key)
        if call.is_cancelled and not result.ok:
            message = f"{result.message} This is the result of the same call, which you cancelled."
            retry_hint = "with a new request_key" if key else "once more"
            return replace(result, message=f"{message} Send it {retry_hint} to start afresh.")
        return result

    async def _retried_call(self, fingerprint: str) -> PendingCall | None:
        """The undelivered call that this request retries, if any."""
        call = self._undelivered.find(fingerprint)
        while call and call.is_cancelled and not call.has_ended:
            await anyio.sleep(_POLL_S)
        if call and call.was_cancelled_before_any_step:
            self._undelivered.mark_delivered(call.key)
            return None
        return call

    async def _approval_question(self, skill: SkillDescription, arguments: dict[str, Any]) -> str:
        plan = await run_sync(partial(self._client.call, skill.name, arguments, dry_run=True))
        as_json = json.dumps(arguments, ensure_ascii=False, indent=1)
        return f"May the robot run {skill.name} with {as_json}?\nIts dry run says: {plan.message}"

    async def _start(
        self, call: PendingCall, request: _ToolRequest, arguments: dict[str, Any], *, dry_run: bool
    ) -> None:
        start = partial(
            self._client.start_call,
            request.skill.name,
            arguments,
            dry_run=dry_run,
            conversation_id=self._conversation_id,
            request_key=call.key,
            revisions=request.revisions,
            on_progress=call.on_progress,
        )
        call.goal = await run_sync(start)

    async def _wait_or_cancel(self, context: Context, call: PendingCall) -> CallResult:
        """Wait for the call. A cancelled request cancels it, unless the reason is a timeout."""
        try:
            return await self._wait_with_progress(context, call)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(_CANCEL_REASON_DELAY_S)
            if self._timed_out_at_s.pop(context.request_id, None) is None:
                call.cancel()
            raise
        finally:
            call.detached_at_s = time.monotonic()

    @staticmethod
    async def _wait_with_progress(context: Context, call: PendingCall) -> CallResult:
        counts, last_activity, reported_at_s = itertools.count(1), call.activity, time.monotonic()
        while not call.has_ended:
            if (
                call.activity != last_activity
                or time.monotonic() - reported_at_s > _PROGRESS_PERIOD_S
            ):
                last_activity, reported_at_s = call.activity, time.monotonic()
                await context.session.report_progress(next(counts), message=last_activity)
            await anyio.sleep(_POLL_S)
        return call.goal.result()

    async def _on_cancelled(self, _: object, notice: types.CancelledNotificationParams) -> None:
        """Remember for a second which requests timed out, so that their calls keep running."""
        now_s = time.monotonic()
        recent = {key: at_s for key, at_s in self._timed_out_at_s.items() if now_s - at_s < 1}
        if _TIMEOUT_REASON.search(notice.reason or ""):
            recent[notice.request_id] = now_s
        self._timed_out_at_s = recent
