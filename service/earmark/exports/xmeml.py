"""The parts that all of Final Cut Pro 7's XML documents share."""

from xml.etree import ElementTree

from earmark.exports.timecode import FrameClock


def add(parent: ElementTree.Element, tag: str, content: object) -> ElementTree.Element:
    """A dictionary becomes elements within the new one."""
    element = ElementTree.SubElement(parent, tag)
    if isinstance(content, dict):
        for child in content.items():
            add(element, *child)
    else:
        element.text = str(content)
    return element


def rate_of(clock: FrameClock) -> dict[str, object]:
    return {"timebase": clock.base, "ntsc": str(clock.ntsc).upper()}


def timecode_of(clock: FrameClock) -> dict[str, object]:
    return {
        "rate": rate_of(clock),
        "string": clock.timecode(0),
        "frame": clock.first_frame,
        "displayformat": "DF" if clock.drop_frame else "NDF",
    }


def as_text(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{body}\n'
