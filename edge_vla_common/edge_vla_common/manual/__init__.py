"""A site's manual, searched by passage. It is advice for a planner, and nothing enforces it."""

from edge_vla_common.manual.index import Manual
from edge_vla_common.manual.passages import Passage

__all__ = ["Manual", "Passage"]
