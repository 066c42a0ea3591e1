"""Write the table of policies in docs/policies.md. With --check, fail if it is out of date."""

import re
import sys
from pathlib import Path

from optimist.policies.catalogue import CATALOGUE
from optimist.policies.parameters import format_parameter

PAGE_PATH = Path(__file__).parent.parent / "docs" / "policies.md"

rows = ["| Policy | Parameters | Index, or probabilities |", "|---|---|---|"]
for name, policy in CATALOGUE.items():
    defaults = ", ".join(
        f"`{key}={format_parameter(value)}`" for key, value in policy.defaults.items()
    )
    rows.append(f"| `{name}` | {defaults} | {policy.summary} |")
table = "\n".join(["<!-- policies -->", *rows, "<!-- end -->"])
updated_text = re.sub(
    r"<!-- policies -->.*<!-- end -->", lambda _: table, PAGE_PATH.read_text(), flags=re.S
)
if "--check" not in sys.argv:
    PAGE_PATH.write_text(updated_text)
elif updated_text != PAGE_PATH.read_text():
    sys.exit("The table is out of date. Run: python scripts/policy_table.py")
