"""Finds the record of the goal that a user names on the command line."""

import os
import re
from pathlib import Path

from edge_vla_agent.records import Record, RecordStore
from edge_vla_agent.records.record import LOG_FILE
from edge_vla_agent.records.store import LAST


def find_record(goal: str, records: str) -> Record:
    """Load a record by its path, or else by a goal id or ``last`` in the folder ``records``."""
    looks_like_an_id = goal == LAST or re.fullmatch(r"[0-9a-fA-F-]*", goal)
    if not looks_like_an_id:
        # pathlib would raise for a very long name.
        if os.path.isdir(goal):  # noqa: PTH112
            return Record.load(goal)
        if Path(goal).name == LOG_FILE:
            return Record.load(Path(goal).parent)
    return RecordStore(records).find(goal)
