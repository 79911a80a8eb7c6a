"""Stores drafts outside the agent."""

from edge_vla_agent.records.draft import Draft
from edge_vla_agent.records.sink import RecordSink


class RecordWriter(RecordSink):
    """Writes at once."""

    def submit(self, draft: Draft) -> None:
        self._link_to_conversation(draft)
        self._write(draft)

    def wait_until_idle(self, timeout_s: float) -> bool:
        return True
