"""How large a user's table may be. Each check runs before the memory is asked for."""

from workbench.core import InputError

MOST_EXPANDED_BYTES = 500_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 125_000_000
MOST_WORKBOOK_CELLS = 20_000_000  # a sheet is held whole, at 32 bytes a cell
MOST_LINE_BYTES = 4_000_000


def check_expanded(size: int) -> None:
    """Refuse contents that are too large once they are unpacked."""
    if size > MOST_EXPANDED_BYTES:
        raise InputError(f"It expands to more than the limit of {MOST_EXPANDED_BYTES:,} bytes.")


def check_shape(rows: int, columns: int, *, workbook: bool = False) -> None:
    """Refuse too many columns or cells, empty ones included."""
    if columns > MOST_COLUMNS:
        raise InputError(f"It has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
    most = MOST_WORKBOOK_CELLS if workbook else MOST_CELLS
    if rows * columns > most:
        advice = " Clear any stray cells far from the table, or save it as CSV." if workbook else ""
        raise InputError(
            f"It spans {rows:,} rows and {columns:,} columns; the limit is {most:,} cells.{advice}"
        )
