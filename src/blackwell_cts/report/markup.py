"""The page's building blocks. They make elements, never strings of HTML, so that no text can become markup."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator

Content = str | ET.Element | Iterable["Content"] | None


def tag(name: str, /, *content: Content, **attributes: str) -> ET.Element:
    """An element. Strings are always text, which the serializer escapes."""
    element = ET.Element(name, {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()})
    for part in _flattened(content):
        if not isinstance(part, str):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def _flattened(content: Content) -> Iterator[str | ET.Element]:
    if isinstance(content, str | ET.Element):
        yield content
    elif content is not None:
        for part in content:
            yield from _flattened(part)


def slug(title: str) -> str:
    return title.lower().replace(" ", "-")


def table(headings: Iterable[str], rows: Iterable[ET.Element], style: str = "") -> ET.Element:
    head = tag("thead", tag("tr", (tag("th", heading) for heading in headings)))
    return tag("div", tag("table", head, tag("tbody", rows), class_=style), class_="card")


def row(*cells: Content) -> ET.Element:
    return tag("tr", (tag("td", cell) for cell in cells))


def open_if(condition: bool) -> dict[str, str]:
    return {"open": ""} if condition else {}


def badge(text: str, tone: str) -> ET.Element:
    return tag("span", text, class_=f"badge {tone}")


def facts(entries: dict[str, Content]) -> ET.Element:
    return tag("dl", ([tag("dt", name), tag("dd", value)] for name, value in entries.items() if not _is_empty(value)))


def _is_empty(content: Content) -> bool:
    return not isinstance(content, ET.Element) and not content


def folded(title: str, lines: list[str]) -> ET.Element:
    return tag("details", tag("summary", title), tag("pre", "\n".join(lines)))
