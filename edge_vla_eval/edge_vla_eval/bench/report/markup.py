"""HTML and SVG in which text is escaped unless `tag` made it."""

import html
from collections.abc import Iterable, Sequence


class Markup(str):
    """Text that is already HTML."""


def tag(name: str, /, *children: str | Iterable[str], **attributes: str | float) -> Markup:
    """In an attribute's name, ``_`` stands for ``-``, and a final one is dropped."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(_text(value))}"'
        for key, value in attributes.items()
    )
    if name in ("img", "meta"):
        return Markup(f"<{name}{written}>")
    return Markup(f"<{name}{written}>{joined(*children)}</{name}>")


def joined(*children: str | Iterable[str]) -> Markup:
    parts = (part for each in children for part in ([each] if isinstance(each, str) else each))
    return Markup("".join(p if isinstance(p, Markup) else html.escape(p) for p in parts))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], class_: str = "") -> Markup:
    """Each row's first cell is its heading."""
    head = tag("tr", (tag("th", each, scope="col") for each in headings))
    body = (
        tag("tr", tag("th", first, scope="row"), (tag("td", each) for each in rest))
        for first, *rest in rows
    )
    return tag("div", tag("table", tag("thead", head), tag("tbody", body)), class_=f"wide {class_}")


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.1f}"
