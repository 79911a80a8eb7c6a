"""How far one word is from another, for typing and reading errors."""

from collections.abc import Iterable


def edit_distance(first: str, second: str) -> int:
    """Insertions, deletions, replacements and swaps of neighbours that make one the other."""
    rows = [list(range(len(second) + 1))]
    for i, mine in enumerate(first, 1):
        row = [i]
        for j, theirs in enumerate(second, 1):
            cost = min(row[-1] + 1, rows[-1][j] + 1, rows[-1][j - 1] + (mine != theirs))
            if i > 1 and j > 1 and mine == second[j - 2] and theirs == first[i - 2]:
                cost = min(cost, rows[-2][j - 2] + 1)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]


def one_slip_away(word: str, known: Iterable[str]) -> list[str]:
    """The known words of which ``word`` could be a typo, the likeliest first.

    Short words lie so close together that only swapped, dropped or doubled letters count in them.
    """
    found, letters = [], set(word)
    for other in known:
        if abs(len(other) - len(word)) > 1 or len(letters.symmetric_difference(other)) > 2:
            continue
        if edit_distance(word, other) != 1:
            continue
        same_letters = letters == set(other)
        dropped = len(word) < len(other) and len(word) >= 3
        if len(word) >= 2 and (same_letters or dropped or min(len(word), len(other)) >= 4):
            found.append((not same_letters, not dropped, other))
    return [other for *_, other in sorted(found)]
