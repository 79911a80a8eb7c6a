"""Search in a site's operating manual. Passages are advice to a language model, not rules."""

from edge_vla_common.manual.index import Manual
from edge_vla_common.manual.passages import Passage

__all__ = ["Manual", "Passage"]
