"""A `Reasoner` with no model, for tests that bring their own recogniser."""

from contextlib import nullcontext

from edge_vla_reasoning.reasoner import Reasoner


class ModelFreeReasoner(Reasoner):
    prepare = embed = forget = close = None

    def __init__(self, interpreter, recogniser, *, guarded=False):
        """The prohibition guard is off by default, since doubles take JSON or ignore the words."""
        super().__init__(interpreter, question_lifetime_s=60)
        if not guarded:
            self._interpreter = interpreter
        self.recogniser = recogniser

    def _recogniser(self, scene, cancel, *, for_query):
        return nullcontext(self.recogniser)
