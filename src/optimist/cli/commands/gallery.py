"""`optimist gallery`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from optimist.cli import options
from optimist.cli.file_roles import OUTPUT_FILE
lazy import optimist as op


def build_gallery(
    report: Annotated[
        Path, Option(metavar="FILE.html", help="Where to write the gallery."), OUTPUT_FILE
    ] = Path("gallery.html"),
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Build just this exhibit; may be repeated.")
    ] = None,
    runs: options.Runs = None,
    seed: Annotated[str | None, Option(metavar="N", help="1 by default.")] = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Test the textbook claims about UCB, as a page of figures."""
    result = op.gallery(only, workers=workers, **options.drop_unset(runs=runs, seed=seed))
    options.output_result(result, as_json, report)
    print(f"Wrote {report}", file=sys.stderr)
