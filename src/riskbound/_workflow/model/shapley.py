"""Which coalitions to evaluate, and how their differences add up to Shapley values.

A coalition is an integer with a bit for each player. There is one game for each typical row, and
the values are their mean.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from riskbound._runtime.types import Array

#: A game's number is kept above the players' bits.
MOST_PLAYERS = 48
# Coalitions for one explained row. Each game gets at least one pair of orders, whatever this says.
_BUDGET = 512


class Plan(NamedTuple):
    """Step i adds `player[i]` to `coalitions[before[i]]`, which gives `coalitions[after[i]]`.

    A player's value is the sum over its steps of `weight` times the change.
    """

    coalitions: Array
    before: Array
    after: Array
    player: Array
    weight: Array

    @classmethod
    def of(cls, n_players: int, n_games: int) -> "Plan":
        """Every coalition if the budget allows, and else a sample that is the same every time."""
        steps = _every_step if n_games << n_players <= _BUDGET else _sampled_steps
        before, player, weight = steps(n_players, n_games)
        before = before | np.arange(n_games)[:, None] << MOST_PLAYERS
        ends = np.stack([before, before | 1 << player])
        coalitions, places = np.unique(ends.ravel(), return_inverse=True)
        player, weight = (np.broadcast_to(each, before.shape).ravel() for each in (player, weight))
        return cls(coalitions, *places.reshape(2, -1), player, weight / n_games)  # type: ignore[call-arg]

    def values(self, worth: Array) -> Array:
        """Each player's Shapley value, from the worth of each coalition."""
        return np.bincount(self.player, self.weight * (worth[self.after] - worth[self.before]))


def _every_step(n_players: int, n_games: int) -> tuple[Array, Array, Array]:
    before, player = np.nonzero(~np.arange(1 << n_players)[:, None] >> np.arange(n_players) & 1)
    ways = [n_players * comb(n_players - 1, each.bit_count()) for each in before.tolist()]
    return before, player, 1 / np.array(ways)


def _sampled_steps(n_players: int, n_games: int) -> tuple[Array, Array, Array]:
    """Random orders, each with its reverse: exact where no three players interact."""
    pairs = max(1, _BUDGET // (4 * n_games * n_players))
    players = np.tile(np.arange(n_players), (n_games, pairs, 1))
    orders = np.random.default_rng(0).permuted(players, axis=2)
    orders = np.concatenate([orders, orders[..., ::-1]], axis=1)
    before = np.cumsum(1 << orders, axis=2) - (1 << orders)
    return before.reshape(n_games, -1), orders.reshape(n_games, -1), np.array(0.5 / pairs)
