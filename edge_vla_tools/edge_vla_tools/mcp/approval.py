"""Asks the user of an MCP client to approve each motion, through MCP elicitation."""

import contextlib
import secrets
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode

_ANSWER_TIMEOUT_S = 600.0
_MAX_OPEN_QUESTIONS = 32
_SAVE_SKILL = "save_program"
_APPROVE_FIELD = "approve"
_APPROVAL_FORM = {
    "type": "object",
    "properties": {_APPROVE_FIELD: {"type": "boolean", "title": "Let the arm move"}},
    "required": [_APPROVE_FIELD],
}


class Approvals:
    """Asks the MCP client's user, never its language model. Each approval is valid for one call."""

    def __init__(self) -> None:
        self._open_questions: OrderedDict[str, str] = OrderedDict()  # Fingerprints by random token.
        self._save_lock = anyio.Lock()
        self._running_calls = 0

    @contextlib.asynccontextmanager
    async def guard_call(self, name: str) -> AsyncIterator[None]:
        """Wrap a tool call, so that no saved program changes between its approval and its run."""
        async with self._save_lock:
            if name == _SAVE_SKILL:
                if self._running_calls:
                    raise EdgeVlaError(
                        ErrorCode.BUSY, "Another call is under way. Save the program after it."
                    )
                self._open_questions.clear()
                yield
                return
        self._running_calls += 1
        try:
            yield
        finally:
            self._running_calls -= 1

    async def require(
        self,
        context: ServerRequestContext[Any],
        request: types.CallToolRequestParams,
        fingerprint: str,
        question: Callable[[], Awaitable[str]],
    ) -> types.InputRequiredResult | None:
        """Return None if the user approves the call, and raise if the user does not.

        Recent protocol versions take two requests. For the first, this returns the question, to be
        sent as the call's result. The client then repeats the request with the answer.
        """
        required = types.ClientCapabilities(elicitation=types.ElicitationCapability())
        if not context.session.check_client_capability(required):
            raise ConfigurationError(
                "Each motion needs a person's approval, and this client cannot ask for it (MCP "
                "elicitation). Use another client, or control's confirm mode."
            )
        answer: object = None
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                with anyio.move_on_after(_ANSWER_TIMEOUT_S):
                    text = await question()
                    answer = await context.session.elicit_form(
                        text, _APPROVAL_FORM, context.request_id
                    )
            except MCPError as error:
                raise _not_approved(f"The client could not ask: {error}.") from error
        elif self._open_questions.pop(request.request_state or "", None) == fingerprint:
            answer = (request.input_responses or {}).get(_APPROVE_FIELD)
        else:
            return self._ask_by_result(fingerprint, await question())
        if not (
            isinstance(answer, types.ElicitResult)
            and answer.action == "accept"
            and (answer.content or {}).get(_APPROVE_FIELD) is True
        ):
            raise _not_approved("Do not try again unless you are asked to.")
        return None

    def _ask_by_result(self, fingerprint: str, text: str) -> types.InputRequiredResult:
        ticket = secrets.token_urlsafe()
        self._open_questions[ticket] = fingerprint
        if len(self._open_questions) > _MAX_OPEN_QUESTIONS:
            self._open_questions.popitem(last=False)
        form = types.ElicitRequestFormParams(message=text, requested_schema=_APPROVAL_FORM)
        return types.InputRequiredResult(
            input_requests={_APPROVE_FIELD: types.ElicitRequest(params=form)}, request_state=ticket
        )


def _not_approved(advice: str) -> EdgeVlaError:
    return EdgeVlaError(
        ErrorCode.CANCELLED, f"It was not approved, and nothing has moved. {advice}"
    )
