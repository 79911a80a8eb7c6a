"""Asking the person behind an MCP client whether the arm may move."""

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

_ANSWER_S = 600.0
_MOST_OPEN = 32
_SAVE = "save_program"
_FIELD = "approve"
_FORM = {
    "type": "object",
    "properties": {_FIELD: {"type": "boolean", "title": "Let the arm move"}},
    "required": [_FIELD],
}


class Approvals:
    """The question goes to the client's user, and never to its model. An answer is for one call."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, str] = OrderedDict()
        self._saving = anyio.Lock()
        self._serving = 0

    @contextlib.asynccontextmanager
    async def turn_of(self, name: str) -> AsyncIterator[None]:
        """A program must not be replaced between the judging of a call and its run."""
        async with self._saving:
            if name == _SAVE:
                if self._serving:
                    raise EdgeVlaError(
                        ErrorCode.BUSY, "Another call is under way. Save the program after it."
                    )
                self._open.clear()
                yield
                return
        self._serving += 1
        try:
            yield
        finally:
            self._serving -= 1

    async def require(
        self,
        context: ServerRequestContext[Any],
        request: types.CallToolRequestParams,
        wish: str,
        question: Callable[[], Awaitable[str]],
    ) -> types.InputRequiredResult | None:
        """None once it is approved, or a result that asks. Anything else raises."""
        able = types.ClientCapabilities(elicitation=types.ElicitationCapability())
        if not context.session.check_client_capability(able):
            raise ConfigurationError(
                "Each motion needs a person's approval, and this client cannot ask for it (MCP "
                "elicitation). Use another client, or control's confirm mode."
            )
        answer: object = None
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                with anyio.move_on_after(_ANSWER_S):
                    text = await question()
                    answer = await context.session.elicit_form(text, _FORM, context.request_id)
            except MCPError as error:
                raise _not_approved(f"The client could not ask: {error}.") from error
        elif self._open.pop(request.request_state or "", None) == wish:
            answer = (request.input_responses or {}).get(_FIELD)
        else:
            return self._ask_by_result(wish, await question())
        if not (
            isinstance(answer, types.ElicitResult)
            and answer.action == "accept"
            and (answer.content or {}).get(_FIELD) is True
        ):
            raise _not_approved("Do not try again unless you are asked to.")
        return None

    def _ask_by_result(self, wish: str, text: str) -> types.InputRequiredResult:
        ticket = secrets.token_urlsafe()
        self._open[ticket] = wish
        if len(self._open) > _MOST_OPEN:
            self._open.popitem(last=False)
        form = types.ElicitRequestFormParams(message=text, requested_schema=_FORM)
        return types.InputRequiredResult(
            input_requests={_FIELD: types.ElicitRequest(params=form)}, request_state=ticket
        )


def _not_approved(more: str) -> EdgeVlaError:
    return EdgeVlaError(ErrorCode.CANCELLED, f"It was not approved, and nothing has moved. {more}")
