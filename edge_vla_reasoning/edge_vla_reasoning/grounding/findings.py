"""Records why each entity did or did not match each phrase, for ``edge-vla explain``."""

from collections.abc import Callable, Sequence

from edge_vla_common.terminal import printable_line
from edge_vla_common.types.scene import Entity

_MAX_LINES = 240
_MAX_LINE_CHARACTERS = 240


class Verdicts:
    """The fate of each candidate for one phrase. A later verdict replaces an earlier one."""

    def __init__(self) -> None:
        self.by_entity: dict[Entity, str] = {}

    def keep(
        self, among: Sequence[Entity], kept: Sequence[Entity], constraint: str
    ) -> list[Entity]:
        """Return ``kept``, and record that the constraint ruled out the others."""
        self.by_entity |= {each: f"ruled out by {constraint}" for each in among if each not in kept}
        return list(kept)


class Findings:
    """The first verdicts on each phrase during one goal, which are those on the observed scene."""

    def __init__(self) -> None:
        self._lines: dict[str, list[tuple[Entity, str]]] = {}

    def add(self, phrase: str, verdicts: Verdicts, scores: Callable[[Entity], str]) -> None:
        if phrase not in self._lines and verdicts.by_entity:
            self._lines[phrase] = [
                (entity, "; ".join(filter(None, [verdict, scores(entity)])))
                for entity, verdict in verdicts.by_entity.items()
            ]

    def lines(self, describe: Callable[[Entity], str]) -> tuple[str, ...]:
        """A heading for each phrase, and under it a line for each entity, the matches first."""
        lines = []
        for phrase, rows in self._lines.items():
            lines.append(f'"{phrase}":')
            for entity, text in sorted(
                rows, key=lambda row: (row[1].startswith("ruled"), row[0].id)
            ):
                lines.append(f"  #{entity.id} {describe(entity)}: {text}")
        return tuple(printable_line(each[:_MAX_LINE_CHARACTERS]) for each in lines[:_MAX_LINES])
