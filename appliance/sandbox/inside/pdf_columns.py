"""Joins the cells of a PDF's lines with a tab for each column, so that an empty cell stays visible."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

# A table ends after this many lines with one cell that are not indented. Others may be a cell's wrapped text.
MAX_WRAPPED_LINES = 4
# Scattered labels, as in a chart, have many more columns than any line has cells.
MAX_COLUMNS_PER_CELL = 2


@dataclass
class Cell:
    """Text between wide gaps. `start` and `end` are in points along the text's direction, if it has one."""

    text: str = ""
    start: float = math.inf
    end: float = -math.inf

    def extend(self, start: float, end: float) -> None:
        self.start, self.end = min(self.start, start), max(self.end, end)


type Line = list[Cell]


def format_lines(lines: list[Line]) -> str:
    formatted_lines: list[str] = []
    for block in _iterate_blocks(lines):
        columns = _find_columns(block)
        formatted_lines += (_format_line(line, columns) for line in block)
    return "\n".join(formatted_lines)


def _iterate_blocks(lines: list[Line]) -> Iterator[list[Line]]:
    """Yields each possible table as one block, and each other line as a block of its own."""
    start, first_column_end, remaining_line_count = 0, math.inf, 0
    for index, line in enumerate(lines):
        if not remaining_line_count:
            yield lines[start:index]
            start, first_column_end = index, math.inf
        if len(line) > 1:
            first_column_end, remaining_line_count = min(first_column_end, line[0].end), MAX_WRAPPED_LINES
        elif remaining_line_count and line[0].start < first_column_end:
            remaining_line_count -= 1
    yield lines[start:]


def _find_columns(block: list[Line]) -> list[Cell]:
    """Returns no columns unless `block` is a table. A cell that spans several columns is ignored."""
    rows = sorted((line for line in block if len(line) > 1), key=len, reverse=True)
    columns: list[Cell] = []
    for cell in (cell for row in rows for cell in row if len(rows) > 1 and cell.start < cell.end):
        match _list_column_indexes(cell, columns):
            case []:
                columns.append(Cell("", cell.start, cell.end))
            case [index]:
                columns[index].extend(cell.start, cell.end)
        if len(columns) > MAX_COLUMNS_PER_CELL * len(rows[0]):
            return []
    return sorted(columns, key=lambda column: column.start)


def _list_column_indexes(cell: Cell, columns: list[Cell]) -> list[int]:
    return [
        index for index, column in enumerate(columns) if column.start < cell.end and cell.start < column.end
    ]


def _format_line(line: Line, columns: list[Cell]) -> str:
    texts: list[str] = []
    for cell in line:
        column_index = min(_list_column_indexes(cell, columns), default=0)
        texts += [*[""] * (column_index - len(texts)), cell.text]
    return "\t".join(texts)
