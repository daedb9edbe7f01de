"""Points and directions, labelled so that a shard can tell what it has already computed."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array

new_token = itertools.count().__next__


class Move(NamedTuple):
    """How a point came about: the tokens of a point and of a direction, and a step length."""

    origin: int
    direction: int
    step: float


@dataclass(frozen=True)
class Direction:
    """A change of the point."""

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
    """A point."""

    values: Array
    move: Move | None = None
    token: int = field(default_factory=new_token)

    def moved(self, direction: Direction, step: float) -> "Iterate":
        return Iterate(self.values + step * direction.values, self.way(direction, step))

    def way(self, direction: Direction, step: float) -> Move:
        return Move(self.token, direction.token, step)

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
