"""Synthetic decisions and rewards for a live bandit."""

import random
from collections import Counter


def send_traffic(bandit, success_rates, round_count, seed=0):
    """Reward each decision immediately with 0 or 1, and return the arms chosen."""
    draw_uniform, chosen_arms = random.Random(seed).random, []
    for _ in range(round_count):
        decision = bandit.select()
        bandit.reward(decision.id, float(draw_uniform() < success_rates[decision.arm]))
        chosen_arms.append(decision.arm)
    return chosen_arms


def send_delayed_traffic(bandit, draw_reward, round_count, mean_delay, seed=0):
    """Report rewards after exponential delays. `draw_reward(arm, generator)` is None for no reward.

    Returns each arm's share of the second half of the decisions.
    """
    generator, rewards_by_round, second_half_counts = random.Random(seed), {}, Counter()
    for t in range(round_count):
        decision = bandit.select()
        second_half_counts[decision.arm] += t >= round_count / 2
        reward = draw_reward(decision.arm, generator)
        if reward is not None:
            arrival_round = t + int(mean_delay * generator.expovariate(1))
            rewards_by_round.setdefault(arrival_round, []).append((decision.id, reward))
        bandit.reward_many(rewards_by_round.pop(t, []))
    return {arm: count / second_half_counts.total() for arm, count in second_half_counts.items()}


def get_arm_counts(bandit):
    """Return each arm's (pulls, pending)."""
    return {
        arm: (arm_status.pulls, arm_status.pending)
        for arm, arm_status in bandit.status().arms.items()
    }
