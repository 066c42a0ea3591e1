"""Noughts and crosses by Monte Carlo tree search, with the library's UCB1 at every node.

A position is a pair of bit masks: the squares of the player to move, and those of the opponent.
"""

from collections import Counter, defaultdict
from random import Random

import optimist as op

LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)
HAS_LINE = [any(mask & line == line for line in LINES) for mask in range(512)]
FREE_SQUARES = [[1 << bit for bit in range(9) if not mask >> bit & 1] for mask in range(512)]
compute_index = op.get_policy("ucb1").indexer()


def get_children(position):
    """Return the positions after each legal move, which are none once the game is over."""
    player, opponent = position
    if HAS_LINE[opponent]:
        return []
    return [(opponent, player | square) for square in FREE_SQUARES[player | opponent]]


def get_terminal_value(position):
    """Return 1 if the last move won the game, and 1/2 for a draw."""
    return 1 if HAS_LINE[position[1]] else 0.5


class TreeSearch:
    """A position's value is for the player who moved into it: 1 for a win, 0 for a loss."""

    def __init__(self, rng):
        self.rng = rng
        self.visit_counts, self.value_sums = Counter(), defaultdict(float)
        self.exact_values = {}  # of the positions that the search has solved

    def select_move(self, position, playout_count=300):
        """Search, then go on until the best move is solved, since playouts can miss a loss."""
        for _ in range(playout_count):
            if position not in self.exact_values:
                self.run_playout(position)
        while True:
            best_child = max(get_children(position), key=self.get_value)
            if best_child not in self.exact_values:
                self.run_playout(best_child)
            elif self.exact_values[best_child] > 0 or position in self.exact_values:
                return best_child
            else:
                self.run_playout(position)

    def get_value(self, position):
        mean_value = self.value_sums[position] / max(1, self.visit_counts[position])
        return self.exact_values.get(position, mean_value)

    def run_playout(self, position):
        children = get_children(position)
        unsolved_children = [child for child in children if child not in self.exact_values]
        guaranteed_value = max((self.exact_values.get(child, 0) for child in children), default=0)
        if not children:
            value = self.exact_values[position] = get_terminal_value(position)
        elif guaranteed_value == 1 or not unsolved_children:
            value = self.exact_values[position] = 1 - guaranteed_value
        elif t := self.visit_counts[position]:  # each node is a bandit, and its moves are the arms
            best_child = max(
                unsolved_children,
                key=lambda child: compute_index(self.get_value(child), self.visit_counts[child], t),
            )
            value = 1 - max(guaranteed_value, self.run_playout(best_child))
        else:
            value = self.run_random_rollout(position)
        self.visit_counts[position] += 1
        self.value_sums[position] += value
        return value

    def run_random_rollout(self, position):
        if children := get_children(position):
            return 1 - self.run_random_rollout(self.rng.choice(children))
        return get_terminal_value(position)


def play_game(seed):
    """Play against random moves. The search moves first if `seed` is even."""
    rng, position, is_search_turn = Random(seed), (0, 0), seed % 2 == 0
    search = TreeSearch(rng)
    while children := get_children(position):
        position = search.select_move(position) if is_search_turn else rng.choice(children)
        is_search_turn = not is_search_turn
    if not HAS_LINE[position[1]]:
        return "drawn"
    return "lost" if is_search_turn else "won"


def main(game_count=100):
    results = Counter(map(play_game, range(game_count)))
    print(", ".join(f"{results[result]} {result}" for result in ("won", "drawn", "lost")))
    return results


if __name__ == "__main__":
    main()
