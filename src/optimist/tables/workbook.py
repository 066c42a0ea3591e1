"""Excel workbooks, opened as a `Sheet`."""

from pathlib import Path

lazy from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from optimist.errors import OptimistError, make_unknown_name_error
from optimist.tables import cells
from optimist.tables.options import TableOptions
from optimist.tables.sheet import Sheet, create_sheet_from_records


def open_workbook(name: str, path: Path, options: TableOptions, copy_path: Path) -> Sheet:
    """Open the worksheet that the `sheet` option names, or else the only one with a table."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            title = _select_worksheet(name, workbook, options.get("sheet"))
            rows = _read_rows(workbook.get_sheet_by_name(title, load_merged_cells=True))
    except CalamineError as error:
        raise OptimistError(f"Cannot read {name} as an Excel workbook: {error}.") from None
    sheet = create_sheet_from_records(name, lambda: enumerate(rows, 1), options)
    sheet.switch_to_csv_copy(copy_path)
    return sheet


def _read_rows(worksheet: CalamineSheet) -> list[list[str]]:
    """Return all cells as text. A vertically merged label is repeated; a merged number is not."""
    rows = [list(map(cells.format_cell, row)) for row in worksheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in worksheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and not cells.is_data_value(rows[top][left]):
                row[left] = rows[top][left]
    return rows


def _select_worksheet(name: str, workbook: CalamineWorkbook, requested_title: str | None) -> str:
    titles = workbook.sheet_names
    if requested_title is not None:
        for title in titles:
            if title.casefold() == str(requested_title).casefold():
                return title
        raise make_unknown_name_error(f"sheet of {name},", requested_title, titles)
    if len(titles) == 1:
        return titles[0]
    table_titles = [
        title
        for title in titles
        if workbook.get_sheet_by_name(title, load_merged_cells=False).width > 1
    ]
    if len(table_titles) > 1:
        raise OptimistError(
            f"{name} has several tables: {', '.join(table_titles)}. Give --sheet NAME."
        )
    return (table_titles or titles)[0]
