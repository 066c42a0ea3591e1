"""`optimist bounds`."""

from optimist.cli import options
lazy import optimist as op


def show_bounds(
    arms: options.Arms,
    policy: options.Policies = None,
    horizon: options.Horizon = None,
    minimize: options.Minimize = None,
    reward_range: options.Range = None,
    report: options.Report = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Show what theorems guarantee of regret and pulls.

    By default, for 10,000 rounds and a form of each policy that has a theorem.
    """
    settings = options.drop_unset(
        arms=arms, policies=policy, horizon=horizon, minimize=minimize, reward_range=reward_range
    )
    options.output_result(op.bounds(**settings), as_json, report, csv)
