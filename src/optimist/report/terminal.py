"""Rendering a result as plain text."""

import io
import shutil

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable

from optimist.report.summary import Table, Viewable, build_summary, escape_unprintable, format_value

_MAX_COLUMN_WIDTH = 40


def render_text(result: Viewable) -> str:
    summary, buffer = build_summary(result), io.StringIO()
    # The console is wide so that no number is truncated or wrapped; only prose has a set width.
    console = Console(
        file=buffer,
        width=10_000,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None,
        force_jupyter=False,
    )
    prose_width = min(100, shutil.get_terminal_size((100, 0)).columns)
    console.print(escape_unprintable(f"{summary.title}: {summary.subtitle}"), width=prose_width)
    for table in summary.tables:
        console.print(f"\n{escape_unprintable(table.caption)}", _build_rich_table(table))
    for paragraphs in filter(None, (summary.findings, summary.notes)):
        console.print()
        for paragraph in paragraphs:
            console.print(escape_unprintable(paragraph), width=prose_width)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _build_rich_table(table: Table) -> RichTable:
    rich_table = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for column_index, name in enumerate(table.header):
        justify: JustifyMethod = "left" if column_index < table.label_column_count else "right"
        rich_table.add_column(
            escape_unprintable(name), justify=justify, max_width=_MAX_COLUMN_WIDTH, overflow="fold"
        )
    for row in table.rows:
        rich_table.add_row(*(escape_unprintable(format_value(cell)) for cell in row))
    return rich_table
