"""Changes one entry of a YAML or JSON mapping, and leaves every other character as it is.

A round trip through a YAML writer would reflow the whole file. Here the parser only says where
each node lies, and the text is spliced there. The caller checks what the new text means.
"""

import json
import re
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

_COMMENT = re.compile(r"(?:^|(?<=\s))#[^\r\n]*")


def entry(mapping: Node | None, key: str) -> tuple[Node, Node] | None:
    pairs = mapping.value if isinstance(mapping, MappingNode) else ()
    return next(((name, value) for name, value in pairs if name.value == key), None)


def child(mapping: Node | None, key: str) -> Node | None:
    found = entry(mapping, key)
    return found[1] if found else None


class Splicer:
    """Each method returns the whole new text. The nodes must be those of `text`."""

    def __init__(self, text: str, root: MappingNode) -> None:
        self._text = text
        self._newline = ending[0] if (ending := re.search(r"\r\n?|\n", text)) else "\n"
        self._json = bool(root.flow_style) and root.value[0][0].style == '"'

    def add(self, mapping: MappingNode, key: str, value: Any, indent: int) -> str:
        """`indent` is the file's step, for a value that is a mapping of one entry."""
        line = f"{self._scalar(key)}: {self._flow(value)}"
        if not mapping.value:
            return self._put(mapping.end_mark.index - 1, line)
        last_key, last = mapping.value[-1]
        start = self._newline + self._margin(last_key.start_mark.index)
        if mapping.flow_style:
            same_line = last_key.start_mark.line == mapping.start_mark.line
            return self._put(last.end_mark.index, f",{' ' if same_line else start}{line}")
        if isinstance(value, dict):
            [(name, inner)] = value.items()
            line = f"{key}:{start}{' ' * indent}{name}: {self._flow(inner)}"
        return self._put(self._line_end(self._end(last)), start + line)

    def replace(self, key: Node, old: Node, value: Any) -> str:
        if isinstance(old, SequenceNode) and not old.flow_style and value:
            return self._items(old, value)
        start, end = old.start_mark.index, self._end(old)
        new = self._flow(value, old.style if isinstance(old, ScalarNode) else None)
        if start == end:
            new = f" {new}"
        elif isinstance(old, SequenceNode) and not old.flow_style:
            start, new = key.end_mark.index, f": {new}"
        line_end = self._line_end(end)
        kept = self._comments(start, end, key)
        return self._text[:start] + new + self._text[end:line_end] + kept + self._text[line_end:]

    def remove(self, mapping: MappingNode, key: Node, value: Node) -> str:
        start, end = key.start_mark.index, self._end(value)
        if not mapping.flow_style:
            return self._without_lines(start, end, key)
        place = [name for name, _ in mapping.value].index(key)
        if place + 1 < len(mapping.value):
            end = mapping.value[place + 1][0].start_mark.index
        elif place:
            start = mapping.value[place - 1][1].end_mark.index
        else:
            end = mapping.end_mark.index - 1
        line_end = self._line_end(end)
        kept = self._comments(start, end, key)
        return self._text[:start] + self._text[end:line_end] + kept + self._text[line_end:]

    def _items(self, old: SequenceNode, wanted: list[str]) -> str:
        """The items that stay keep their lines, if they keep their order."""
        items: list[Node] = old.value
        start = self._newline + self._margin(self._text.rindex("-", 0, items[0].start_mark.index))
        left, gone = list(wanted), []
        for each in items:
            if left and each.value == left[0]:
                left.pop(0)
            else:
                gone.append(each)
        text = self._put(
            self._line_end(self._end(old)), "".join(f"{start}- {self._flow(each)}" for each in left)
        )
        for each in reversed(gone):
            begin = self._line_start(each.start_mark.index) - len(self._newline)
            end = self._line_end(each.end_mark.index)
            comments = _COMMENT.findall(self._text[each.end_mark.index : end])
            text = text[:begin] + "".join(start + one for one in comments) + text[end:]
        return text

    def _without_lines(self, start: int, end: int, key: Node) -> str:
        end = self._line_end(end)
        begin = self._line_start(start) - len(self._newline)
        return self._text[:begin] + self._comments(start, end, key) + self._text[end:]

    def _comments(self, start: int, end: int, key: Node) -> str:
        """The comments of a stretch that goes, each on a line of its own."""
        margin = self._newline + self._margin(key.start_mark.index)
        return "".join(margin + each for each in _COMMENT.findall(self._text[start:end]))

    def _end(self, node: Node) -> int:
        """Where its own text ends. A block's mark lies beyond the comments that follow it."""
        if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
            end: int = node.end_mark.index
            in_block = isinstance(node, ScalarNode) and node.style in ("|", ">")
            return len(self._text[:end].rstrip()) if in_block else end
        last = node.value[-1]
        return self._end(last[1] if isinstance(node, MappingNode) else last)

    def _line_start(self, index: int) -> int:
        return max(self._text.rfind(each, 0, index) for each in "\r\n") + 1

    def _line_end(self, index: int) -> int:
        found = re.compile(r"[\r\n]").search(self._text, index)
        return found.start() if found else len(self._text)

    def _margin(self, index: int) -> str:
        return re.sub(r"\S", " ", self._text[self._line_start(index) : index])

    def _put(self, index: int, text: str) -> str:
        return self._text[:index] + text + self._text[index:]

    def _flow(self, value: Any, quotes: str | None = None) -> str:
        if isinstance(value, dict):
            return (
                "{"
                + ", ".join(f"{self._scalar(k)}: {self._flow(v)}" for k, v in value.items())
                + "}"
            )
        if isinstance(value, list):
            return f"[{', '.join(map(self._flow, value))}]"
        return self._scalar(value, quotes)

    def _scalar(self, value: Any, quotes: str | None = None) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if self._json:
            return json.dumps(value)
        style = quotes if isinstance(value, str) and quotes in ("'", '"') else None
        dumped = yaml.safe_dump([value], default_flow_style=True, default_style=style, width=2**20)
        return dumped.strip()[1:-1]
