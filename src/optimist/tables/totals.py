"""`read_totals`: every arm's totals from a table, to warm-start a live bandit."""

from typing import Unpack

from optimist.maths.arm_stats import Totals
from optimist.tables.options import RewardRangeLike, TableOptions
from optimist.tables.sources import Sources
from optimist.tables.table import open_table
from optimist.tables.table_summary import ValuesByArm


def read_totals(
    sources: Sources,
    *,
    reward_range: RewardRangeLike | None = None,
    **table_options: Unpack[TableOptions],
) -> ValuesByArm[Totals]:
    """Return every arm's pulls, mean, variance and extremes. Memory does not grow with the rows.

    Args:
        sources: A file, a data frame, or a list of them.
        reward_range: (low, high). A reward outside it raises an error that names its row.
        table_options: How to read the table: see `optimist.tables.options.TableOptions`.

    >>> read_totals({"arm": ["a", "a", "b"], "reward": [1, 0, 1]})["a"]
    Totals(pulls=2, mean=0.5, variance=0.25, lowest=0.0, highest=1.0)
    """
    with open_table(sources, table_options, reward_range) as table:
        table_summary = table.get_single_experiment()
    return ValuesByArm.from_summary(table_summary.arms, table_summary)
