"""Rendering a result as one self-contained HTML page, or as a fragment for a notebook."""

import inspect
from collections.abc import Iterable
from functools import cache
from itertools import islice

from jinja2 import Environment, PackageLoader, StrictUndefined

from optimist.report.figures import Plot, get_plots, render_data_url
from optimist.report.summary import Viewable, build_summary, format_value
from optimist.version import __version__


def render_page(result: Viewable) -> str:
    return _render_template("page.html", result, get_plots(result).values())


def render_fragment(result: Viewable) -> str:
    """Return the summary and only the first plot."""
    return _render_template("body.html", result, islice(get_plots(result).values(), 1))


def _render_template(template_name: str, result: Viewable, plots: Iterable[Plot]) -> str:
    summary = build_summary(result)
    figures = [
        {"url": render_data_url(plot, result), "caption": inspect.getdoc(plot)} for plot in plots
    ]
    template = _get_environment().get_template(template_name)
    return template.render(summary=summary, figures=figures, version=__version__)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["format_value"] = format_value
    return environment
