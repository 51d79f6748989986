"""Parses YAML into nodes that have their offsets in the text, which an edit in place needs.

`yaml.compose` gives an alias the offsets of its anchor, and ends a block after the comments that follow it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, cast

import yaml

type YamlValue = str | bool | list[YamlValue] | dict[str, YamlValue]


@dataclass(eq=False)
class Span:
    kind: Literal["scalar", "sequence", "mapping", "alias"]
    start: int
    end: int
    scalar: str = ""
    is_flow: bool = False
    indent: int = 0
    """The column of a block's dashes or keys."""
    children: list[Span] = field(default_factory=list)
    """A mapping's keys and values alternate."""
    target: Span | None = None
    """The node that an alias refers to."""

    @property
    def is_empty(self) -> bool:
        return self.kind == "scalar" and not self.scalar

    def find_pair(self, key: str) -> tuple[Span, Span] | None:
        """Ignores case and surrounding spaces, as the site list does."""
        pairs = zip(self.children[::2], self.children[1::2], strict=True)
        return next((pair for pair in pairs if str(pair[0].to_value()).lower() == key), None)

    def to_value(self) -> YamlValue:
        if self.target:
            return self.target.to_value()
        if self.kind == "scalar":
            return self.scalar.strip()
        values = [child.to_value() for child in self.children]
        if self.kind == "sequence":
            return values
        return {str(key).lower(): value for key, value in zip(values[::2], values[1::2], strict=True)}

    def walk(self) -> Iterator[Span]:
        """In source order, without following aliases."""
        yield self
        for child in self.children:
            yield from child.walk()


def parse_spans(text: str) -> Span:
    """`text` is one valid document with no byte order mark."""
    stack = [Span("sequence", 0, 0)]
    span_by_anchor: dict[str | None, Span] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        start_mark, end_mark = cast(yaml.Mark, event.start_mark), cast(yaml.Mark, event.end_mark)
        start, end = start_mark.index, end_mark.index
        if isinstance(event, yaml.CollectionEndEvent):
            collection = stack.pop()
            collection.end = end if collection.is_flow else collection.children[-1].end
        elif isinstance(event, yaml.AliasEvent):
            stack[-1].children.append(Span("alias", start, end, target=span_by_anchor[event.anchor]))
        elif isinstance(event, yaml.ScalarEvent):
            # A block scalar includes the line breaks after it.
            span = Span("scalar", start, start + len(text[start:end].rstrip()), event.value)
            stack[-1].children.append(span)
            span_by_anchor[event.anchor] = span
        elif isinstance(event, yaml.CollectionStartEvent):
            is_sequence = isinstance(event, yaml.SequenceStartEvent)
            # The event includes the first dash only if the sequence is not indented under its key.
            indent = end_mark.column - (is_sequence and text[end - 1] == "-")
            span = Span(
                "sequence" if is_sequence else "mapping",
                start,
                end,
                is_flow=bool(event.flow_style),
                indent=indent,
            )
            stack[-1].children.append(span)
            span_by_anchor[event.anchor] = span
            stack.append(span)
    return stack[0].children[0]
