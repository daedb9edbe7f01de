"""Points and directions, labelled so that a shard can tell what it has already computed."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array

new_token = itertools.count().__next__


class Update(NamedTuple):
    """The step that led to an iterate: the tokens of its origin and direction, and its length."""

    origin: int
    direction: int
    step: float


@dataclass(frozen=True)
class Direction:
    """A search direction, in the shape of an iterate's values."""

    values: Array
    token: int = field(default_factory=new_token)

    def scores(self, shard: Shard) -> Array:
        """The change of the shard's scores."""
        known = shard.recall("change", self.token)
        if known is None:
            return shard.keep("change", self.token, shard.matrix.matvec(self.values))
        return known


@dataclass(frozen=True)
class Iterate:
    """Coefficients with the intercept last: (features + 1,), or (outputs, features + 1).

    `token` is the key under which shards cache what they have computed for it.
    """

    values: Array
    move: Update | None = None
    token: int = field(default_factory=new_token)

    def moved(self, direction: Direction, step: float) -> "Iterate":
        return Iterate(self.values + step * direction.values, self.update_by(direction, step))

    def update_by(self, direction: Direction, step: float) -> Update:
        return Update(self.token, direction.token, step)

    def scores(self, shard: Shard) -> Array:
        """The shard's scores, without reading X if those of the last move are at hand."""
        known = shard.recall("scores", self.token)
        if known is not None:
            return known
        if self.move is not None:
            before = shard.recall("scores", self.move.origin)
            change = shard.recall("change", self.move.direction)
            if before is not None and change is not None:
                scores = self.move.step * change
                scores += before
                return shard.keep("scores", self.token, scores)
        return shard.keep("scores", self.token, shard.matrix.matvec(self.values))
