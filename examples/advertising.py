"""Choose among advertisements live, when only purchases are reported, and with a delay."""

import heapq
from collections import Counter
from random import Random

import optimist as op

CONVERSION_RATES = {"free shipping": 0.05, "10% off": 0.03, "new look": 0.02, "plain": 0.01}
MEAN_DELAY = 300  # from a view to its purchase, measured in visitors


def run_campaign(policy, visitor_count, seed):
    """Return the number of purchases, and the number of views of each advertisement."""
    bandit, rng = op.Bandit(CONVERSION_RATES, policy, seed=seed), Random(seed)
    pending_purchases = []  # a heap of (arrival time, decision id)
    purchase_count, view_counts = 0, Counter()
    for now in range(visitor_count):
        while pending_purchases and pending_purchases[0][0] <= now:
            _, decision_id = heapq.heappop(pending_purchases)
            bandit.reward(decision_id, 1)  # a view without a purchase is never reported

        decision = bandit.select(unit=f"visitor-{now}")
        view_counts[decision.arm] += 1
        converts = rng.random() < CONVERSION_RATES[decision.arm]
        delay = rng.expovariate(1 / MEAN_DELAY)
        if converts:
            heapq.heappush(pending_purchases, (now + delay, decision.id))
            purchase_count += 1
    return purchase_count, view_counts


def main(visitor_count=50_000, seed=1):
    results = {policy: run_campaign(policy, visitor_count, seed) for policy in ("auto", "uniform")}
    print(f"{'policy':8}{'purchases':>10}", *(f"{name:>14}" for name in CONVERSION_RATES))
    for policy, (purchase_count, view_counts) in results.items():
        shares = (f"{view_counts[name] / visitor_count:14.1%}" for name in CONVERSION_RATES)
        print(f"{policy:8}{purchase_count:10,}", *shares)
    return results


if __name__ == "__main__":
    main()
