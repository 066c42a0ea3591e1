"""`optimist policies`."""

from optimist.cli import options
from optimist.files import format_json
lazy from optimist.policies.catalogue import CATALOGUE


def list_policies(as_json: options.Json = False) -> None:
    """List the built-in policies, with their parameters and formulas."""
    if as_json:
        records = [
            {"policy": name, "parameters": policy.defaults, "index": policy.summary}
            for name, policy in CATALOGUE.items()
        ]
        print(format_json({"policies": records}))
        return
    for policy in CATALOGUE.values():
        print(f"{policy(**policy.defaults).spec}\n    {policy.summary}")
    print("\nm is an arm's mean, V its variance, N its pulls and S its sum; t counts all plays,")
    print("n is the horizon and K the number of arms. Most also take scale, discount or window.")
