"""A sum of trees as `TreeEnsemble` operators, in float64."""

from typing import NamedTuple

import numpy as np
from onnx import numpy_helper

from riskbound._functions.onnx.graph import DOUBLE, INT64, Graph
from riskbound._functions.ranks import LARGEST, MISSING
from riskbound._functions.trees import TreeEnsemble
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array

_AT_MOST, _MEMBER = 0, 6
# What the operator stores for each split and each leaf.
_BYTES_A_SPLIT = 40
# The leaves' vectors are looked up this many values at a time, so that a row needs a few kB.
_BLOCK_VALUES = 1024


class _Nodes(NamedTuple):
    """Trees with a node for each split of each leaf. A child below 0 is the leaf ~child."""

    condition: Array
    children: Array  # (nodes, 2): left and right
    roots: Array


def add_trees(graph: Graph, X: str, trees: TreeEnsemble) -> str:
    """What `trees.scores` makes of the features X."""
    n_outputs, width = len(trees.baseline), trees.leaf_values.shape[1]
    graph.reserve(_BYTES_A_SPLIT * len(trees.leaf_values))
    # A tree without a split is a constant, and the operator cannot hold one.
    constant = np.zeros(n_outputs)
    for tree in np.flatnonzero(trees.tree_splits == 0):
        constant[trees.tree_output[tree] :][:width] += trees.leaf_values[trees.leaf_starts[tree]]
    grown = np.flatnonzero(trees.tree_splits)
    if len(grown) == 0:
        rows = graph.apply("Shape", X, end=1)
        sums = graph.apply("Expand", np.zeros(1), graph.apply("Concat", rows, [n_outputs], axis=0))
    elif width == 1:
        outputs = np.repeat(trees.tree_output, np.diff(trees.leaf_starts))
        sums = _operator(graph, X, trees, grown, outputs, trees.leaf_values[:, 0], n_outputs)
    else:
        sums = _vector_sums(graph, X, trees, grown)
    scaled = graph.apply("Mul", sums, trees.scale)
    return graph.apply("Add", scaled, trees.baseline + trees.scale * constant)


def _with_codes(graph: Graph, X: str, trees: TreeEnsemble) -> str:
    """The columns that are used: first the numbers, and then the categories.

    A runtime may cast a category to an integer, so a value that is not a code becomes MISSING.
    """
    numbers, categories = _columns(trees)
    if len(categories) == 0:
        return graph.columns(X, numbers)
    codes = graph.columns(X, categories)
    whole = graph.apply("Floor", graph.apply("Abs", codes))
    known = graph.apply(
        "And", graph.apply("Equal", codes, whole), graph.apply("Less", codes, float(MISSING))
    )
    codes = graph.apply("Where", known, codes, float(MISSING))
    return (
        graph.apply("Concat", graph.columns(X, numbers), codes, axis=1) if len(numbers) else codes
    )


def _columns(trees: TreeEnsemble) -> tuple[Array, Array]:
    """The features that are compared with a threshold, and those that are looked up in a set."""
    is_set = trees.set_length > 0
    return np.unique(trees.feature[~is_set]), np.unique(trees.feature[is_set])


def _vector_sums(graph: Graph, X: str, trees: TreeEnsemble, grown: Array) -> str:
    """The operator's leaves hold one number, so it gives each tree's leaf, which is looked up."""
    n_leaves, width = trees.leaf_values.shape
    column = np.repeat(np.cumsum(trees.tree_splits > 0) - 1, np.diff(trees.leaf_starts))
    leaves = _operator(graph, X, trees, grown, column, np.arange(n_leaves), len(grown))
    values = graph.apply("Identity", trees.leaf_values)
    total = None
    for part in blocks(len(grown), max(1, _BLOCK_VALUES // width)):
        own = graph.apply("Cast", graph.columns(leaves, range(len(grown))[part]), to=INT64)
        vectors = graph.apply("Cast", graph.apply("Gather", values, own), to=DOUBLE)
        term = graph.apply("ReduceSum", vectors, [1], keepdims=0)
        total = term if total is None else graph.apply("Add", total, term)
    assert total is not None
    return total


def _operator(
    graph: Graph,
    X: str,
    trees: TreeEnsemble,
    grown: Array,
    outputs: Array,
    values: Array,
    n_outputs: int,
) -> str:
    """The trees `grown`, whose leaves add these `values` to these `outputs`."""
    condition, children, roots = _nodes(trees, grown)
    is_set = trees.set_length[condition] > 0
    missing_right = trees.missing_right[condition]
    # A set lists the categories that go the other way from missing values.
    true_side = (is_set & ~missing_right).astype(np.intp)
    every = np.arange(len(condition))
    true, false = children[every, true_side], children[every, 1 - true_side]
    threshold = trees.threshold[condition]
    (numbers, categories), feature = _columns(trees), trees.feature[condition]
    places = np.where(
        is_set,
        len(numbers) + np.searchsorted(categories, feature),
        np.searchsorted(numbers, feature),
    )
    sets = {one: _members(trees, one) for one in np.unique(condition[is_set])}
    members = [sets[one] for one in condition[is_set]]
    graph.reserve(sum(one.nbytes for one in members))
    optional = {"membership_values": numpy_helper.from_array(np.hstack(members))} if members else {}
    return graph.apply(
        "TreeEnsemble",
        _with_codes(graph, X, trees),
        domain="ai.onnx.ml",
        n_targets=n_outputs,
        tree_roots=roots.tolist(),
        nodes_featureids=places.tolist(),
        nodes_modes=numpy_helper.from_array(np.where(is_set, _MEMBER, _AT_MOST).astype(np.uint8)),
        nodes_splits=numpy_helper.from_array(np.where(threshold < LARGEST, threshold, np.inf)),
        nodes_missing_value_tracks_true=(~is_set & ~missing_right).astype(int).tolist(),
        nodes_truenodeids=np.maximum(true, ~true).tolist(),
        nodes_trueleafs=(true < 0).astype(int).tolist(),
        nodes_falsenodeids=np.maximum(false, ~false).tolist(),
        nodes_falseleafs=(false < 0).astype(int).tolist(),
        leaf_targetids=outputs.clip(min=0).tolist(),
        leaf_weights=numpy_helper.from_array(values.astype(np.float64)),
        **optional,
    )


def _members(trees: TreeEnsemble, condition: int) -> Array:
    """A condition's categories, ended by NaN."""
    words = trees.set_words[slice(*trees.set_starts[condition : condition + 2])]
    codes = np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
    # A set may not be empty, so it gets a number that is no code.
    return np.append(codes if len(codes) else MISSING + 1, np.nan)


def _nodes(trees: TreeEnsemble, grown: Array) -> _Nodes:
    conditions, children, roots = [], [], [0]
    for tree in grown:
        splits = slice(*trees.split_starts[tree : tree + 2])
        condition, parents = trees.split_condition[splits], trees.split_leaf[splits]
        if trees.symmetric[tree]:
            sizes = 1 << np.arange(len(condition))
            condition, parents = np.repeat(condition, sizes), np.hstack([*map(np.arange, sizes)])
        # Each node first ends in two leaves. A later split of one of those takes its place.
        own = ~(trees.leaf_starts[tree] + np.column_stack([parents, np.arange(len(parents)) + 1]))
        place: dict[int, tuple[int, int]] = {}
        for node, parent in enumerate(parents.tolist()):
            if node:
                own[place[parent]] = roots[-1] + node
            place[parent], place[node + 1] = (node, 0), (node, 1)
        conditions.append(condition)
        children.append(own)
        roots.append(roots[-1] + len(own))
    return _Nodes(np.concatenate(conditions), np.concatenate(children), np.array(roots[:-1]))
