"""From what a user calls a goal to its record."""

import os
import re
from pathlib import Path

from edge_vla_agent.records import Record, RecordStore
from edge_vla_agent.records.record import LOG_FILE
from edge_vla_agent.records.store import LAST


def find_record(goal: str, records: str) -> Record:
    """A folder if it is one, or else an id in the folder of records. The two are never joined."""
    like_an_id = goal == LAST or re.fullmatch(r"[0-9a-fA-F-]*", goal)
    if not like_an_id:
        # Path's own methods raise on a long name.
        if os.path.isdir(goal):  # noqa: PTH112
            return Record.load(goal)
        if Path(goal).name == LOG_FILE:
            return Record.load(Path(goal).parent)
    return RecordStore(records).find(goal)
