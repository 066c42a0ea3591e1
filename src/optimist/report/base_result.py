"""The base class of results: printing, notebook display, plotting and conversion."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

lazy from matplotlib.axes import Axes

from optimist.errors import import_optional
from optimist.files import PathLike, format_csv, format_json, write_text
lazy from optimist.report import figures, html, terminal


class BaseResult(ABC):
    """A result holds data, and the module `optimist.views.<view>` presents it.

    That module is imported by name on first use, so a computation imports no plotting code.
    """

    view: ClassVar[str]

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""

    @abstractmethod
    def to_rows(self) -> list[dict[str, Any]]:
        """Return the main table as flat records."""

    def to_json(self, path: PathLike | None = None) -> str:
        """Return strict JSON, and write it to `path` if given."""
        return write_text(path, format_json(self.to_dict()))

    def to_csv(self, path: PathLike | None = None, **options: Any) -> str:
        """Return `to_rows(**options)` as CSV, and write it to `path` if given."""
        rows = self.to_rows(**options)
        return write_text(path, format_csv(list(rows[0]), (row.values() for row in rows)))

    def to_frame(self, **options: Any) -> Any:
        """Return `to_rows(**options)` as a pandas data frame."""
        return import_optional("pandas", "pandas").DataFrame(self.to_rows(**options))

    def plot(self, name: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw one of the report's plots, the first by default, and return its axes."""
        return figures.draw_plot(self, name, ax)

    def report(self, path: PathLike) -> Path:
        """Write one self-contained HTML file."""
        write_text(path, html.render_page(self))
        return Path(path)

    def __repr__(self) -> str:
        return terminal.render_text(self)

    def _repr_html_(self) -> str:
        return html.render_fragment(self)
