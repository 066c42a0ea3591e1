"""Matching of column names: to the names that the user gives, and to the usual names of roles."""

import re
import unicodedata
from collections.abc import Sequence

from optimist.errors import OptimistError, make_unknown_name_error


def split_words(name: str) -> list[str]:
    """Return the lower-case words of a column name, without punctuation or a bracketed unit.

    >>> split_words("Revenue (USD)"), split_words("itemID"), split_words(" time_slot")
    (['revenue'], ['item', 'id'], ['time', 'slot'])
    """
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=.)[(\[].*[)\]]", "", spaced_name).casefold())


def normalize_name(name: str) -> str:
    """Return the form in which column names are compared: `Item ID` becomes `itemid`."""
    return "".join(split_words(name))


def _expand_names(stems: str, prefixes: str = "", suffixes: str = "") -> frozenset[str]:
    """Return every stem with an optional prefix and suffix. All three are space-separated."""
    return frozenset(
        prefix + stem + suffix
        for stem in stems.split()
        for prefix in ("", *prefixes.split())
        for suffix in ("", *suffixes.split())
    )


_ARM_PREFIXES = "test ab chosen selected"
_ID_SUFFIXES = "id name label key"
_COUNT_PREFIXES = "n num numberof total"
_EVENTS = "click clicked conversion converted success purchase purchased win won signup improved"

RATE_NAMES = _expand_names("rate ctr cvr conversionrate clickrate successrate")
"""Names of a column of means of binary rewards."""

NAMES_BY_ROLE: frozendict[str, tuple[frozenset[str], ...]] = frozendict(
    arm=(
        _expand_names("arm", _ARM_PREFIXES, _ID_SUFFIXES),
        _expand_names("variant variation treatment", f"{_ARM_PREFIXES} experiment", _ID_SUFFIXES),
        _expand_names(
            "action alternative option version choice machine "
            "item target ad creative banner headline caption",
            _ARM_PREFIXES,
            _ID_SUFFIXES,
        )
        | _expand_names("group bucket condition", f"{_ARM_PREFIXES} treatment", _ID_SUFFIXES),
    ),
    reward=(
        _expand_names("reward rewards"),
        _expand_names(_EVENTS, "is has did")
        | _expand_names("outcome result payoff payout revenue profit value score rating response y")
        | _expand_names("latency cost loss", suffixes="ms"),
    ),
    trials=(
        _expand_names(
            "trials pulls plays impressions visitors exposures samples samplesize "
            "count n views visits sessions users sent sends recipients",
            _COUNT_PREFIXES,
        ),
    ),
    successes=(
        _expand_names(
            "successes conversions clicks wins purchases orders signups opens", _COUNT_PREFIXES
        ),
        _expand_names(_EVENTS),
    ),
    mean=(
        _expand_names("mean average avg", suffixes="reward value revenue")
        | _expand_names("rewardmean"),
        RATE_NAMES,
    ),
    sd=(
        _expand_names("sd std stdev stddev deviation standarddeviation sigma", "reward", "reward"),
    ),
    propensity=(
        _expand_names("propensity pscore", "logging", "score"),
        _expand_names("probability prob", "action logging logged"),
    ),
    time=(
        _expand_names("timestamp datetime ts createdat decidedat eventtime"),
        _expand_names("round step timeslot timestep t"),
        _expand_names("date"),
        _expand_names("time"),
    ),
    by=(
        _expand_names("experiment contest", suffixes=_ID_SUFFIXES)
        | _expand_names("testid testname"),
    ),
)
"""The normalised names of each role, in sets of decreasing priority.

Two columns whose names are in the same set are ambiguous.
"""

METADATA_WORDS = _expand_names(
    "time timestamp datetime ts date day week weekday month year hour minute second slot period "
    "round step trial iteration epoch row index idx id number unnamed user visitor customer "
    "session created at note comment remark description",
    suffixes="s",
)
"""A column whose name consists only of these words is neither an arm nor a reward."""


def matches_role(name: str, role: str) -> bool:
    """Whether `name` is one of the usual column names of `role`."""
    return any(normalize_name(name) in names for names in NAMES_BY_ROLE[role])


def find_column_index(header: Sequence[str], name: object, source_name: str) -> int:
    """Return the index of the column `name`: matched exactly, else by case, else normalised."""
    requested_name = str(name).strip()
    for normalize in (str, str.casefold, normalize_name):
        matching_indices = [
            column_index
            for column_index, column_name in enumerate(header)
            if normalize(column_name) == normalize(requested_name) != ""
        ]
        if len(matching_indices) > 1:
            raise OptimistError(
                f"{source_name} has {len(matching_indices)} columns named {requested_name!r}. "
                "Rename one."
            )
        if matching_indices:
            return matching_indices[0]
    raise make_unknown_name_error(f"column of {source_name},", requested_name, filter(None, header))
