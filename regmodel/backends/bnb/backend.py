"""The backend `bnb`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from regmodel.backends.base import Answer, Backend, Capability, SolveOptions, total_nodes
from regmodel.backends.bnb.checks import Check, Side
from regmodel.backends.bnb.glm.tree import LikelihoodTree
from regmodel.backends.bnb.root_rows import bound_at_any_size
from regmodel.backends.bnb.tree import Tree, TreeResult, expect_search
from regmodel.backends.bnb.wide.tree import WideTree
from regmodel.deadline import seconds_left, while_in_time
from regmodel.design.scaling import Design
from regmodel.effort import ENUMERABLE_WITHOUT_TIME_LIMIT, WIDE_TREE_COLUMNS, WIDE_TRIAL_NODES
from regmodel.errors import UnsupportedError
from regmodel.model.cut import Cut
from regmodel.model.loss import Loss
from regmodel.model.problem import Problem, Solution

# A fit of all columns takes about as long as a node for each few entries of their Gram matrix.
_SQUARES_A_NODE = 5
# With more columns than this, the bound from a fit of all of them is not tried.
_MOST_RELAXED = 400
# Enumeration gets through about this many selections in the time of a node.
_SELECTIONS_A_NODE = 300


class BranchAndBound(Backend):
    name = "bnb"
    package = "regmodel"
    capabilities = frozenset(
        {
            Capability.CRITERIA,
            Capability.ALL_SIZES,
            Capability.NODE_LIMIT,
            Capability.CHECKS,
            Capability.LIKELIHOODS,
            Capability.SIDE_ROWS,
        }
    )

    def __init__(self) -> None:
        self._trees: dict[tuple[Design, float, float], Tree] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def _tree(self, problem: Problem) -> Tree:
        """The cells of one fit share a tree's factorisations."""
        design = problem.design
        key = design, problem.l2, problem.tolerance
        tree = self._trees.get(key)
        if tree is None:
            quadratic = problem.quadratic
            tree = Tree(
                quadratic.matrix, quadratic.vector, design.term_start, quadratic.triangle, problem.tolerance / 50
            )
            self._trees = {key: tree}
        return tree

    def expect_to_solve(self, problem: Problem) -> None:
        """Let a first run compile the tree while it waits for the local search's kernels."""
        if not _has_likelihood(problem):
            expect_search(problem.constraints.selection)

    def _require_known(self, loss: Loss) -> None:
        """The trees have the formulas of the built-in losses written into them, and never ask the loss."""
        if not self.can_prove(loss):
            raise UnsupportedError(f"bnb cannot take loss={loss.name!r}. Use backend='auto' (--backend auto).")

    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        self._require_known(problem.loss)
        if options.link != "auto":
            raise UnsupportedError("bnb needs no link between z and beta. Use --link auto.")
        if _has_likelihood(problem):
            tree = LikelihoodTree(problem, options, _check(problem, as_listed=False))
            (answer,) = tree.search([start.z] if options.warm_start else [])
            log_search(options, f"k = {problem.k}, L1 weight {problem.gamma:.3g}, bound {answer.bound:.8g}", tree)
            return replace(answer, nodes=tree.nodes, free_binaries=len(start.z))
        bound = _bound_of_the_rows(problem, start, options)
        if bound is not None:
            return Answer(start.z, bound=bound, nodes=0, free_binaries=len(start.z))
        nodes = _nodes_for_the_wide_tree(problem, options)
        if not nodes:
            return self._by_the_inverse(problem, start, options)
        wide = WideTree(
            problem, start, replace(options, node_limit=options.node_limit if nodes == np.inf else int(nodes))
        )
        first = wide.search()
        log_search(options, f"k = {problem.k}, L1 weight {problem.gamma:.3g}, bound {first.bound:.8g}", wide)
        if wide.finished or first.interrupted or nodes == np.inf or not options.seconds_left:
            return first
        answer = self._by_the_inverse(problem, problem.evaluate(first.z) or start, options)
        bound = max(answer.bound or 0.0, first.bound or 0.0)
        z = first.z if answer.z is None else answer.z
        return replace(answer, z=z, bound=bound, nodes=total_nodes(first.nodes, answer.nodes))

    def _by_the_inverse(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        """The search whose bounds come from the fit of all the columns that a node has left."""
        result = self._tree(problem).best(
            problem.constraints.selection,
            problem.k,
            problem.gamma,
            start.z if options.warm_start else None,
            factor=problem.factor,
            price=problem.price,
            node_limit=options.node_limit,
            cutoff=options.cutoff,
            **_terms_of_search(problem, options, start),
        )
        log_search(options, f"k = {problem.k}, L1 weight {problem.gamma:.3g}, bound {result.bound:.8g}", result)
        answer = Answer(
            bound=result.bound, interrupted=result.interrupted, nodes=result.nodes, free_binaries=len(start.z)
        )
        if not result.selections:
            return answer
        # The tree's bound leaves out its own answer.
        z = result.selections[0]
        found = start if (z == start.z).all() else problem.evaluate(z)
        return replace(answer, z=z, bound=min(result.bound, (found or start).objective))

    def solve_each_size(
        self, problem: Problem, n_best: int, starts: Sequence[np.ndarray], options: SolveOptions
    ) -> list[Answer]:
        self._require_known(problem.loss)
        if _has_likelihood(problem):
            tree = LikelihoodTree(problem, options, _check(problem, as_listed=True), n_best, each_size=True)
            answers = tree.search(starts)
            log_search(options, f"every size to {problem.k}", tree)
            return answers
        results = self._tree(problem).best_of_each_size(
            problem.constraints.selection,
            problem.k,
            problem.gamma,
            n_best,
            chain(starts, _padded(problem, starts[-1], n_best) if starts and problem.constraints.side_parts else ()),
            **_terms_of_search(problem, options, None),
        )
        log_search(options, f"every size to {problem.k}", results[0])
        return [
            Answer(z, bound=found.bound, interrupted=found.interrupted) for found in results for z in found.selections
        ]


def _has_likelihood(problem: Problem) -> bool:
    """Whether the problem goes to the tree of generalised linear models, and not to that of least squares."""
    return bool(problem.loss.family)


def _nodes_for_the_wide_tree(problem: Problem, options: SolveOptions) -> float:
    """How long it may search before the other tree takes over. That never happens where only a ridge term bounds."""
    is_large = len(problem.design.columns) >= WIDE_TREE_COLUMNS
    if not (problem.l2 and is_large and options.warm_start) or problem.charges_for_size:
        return 0
    limit = np.inf if options.node_limit is None else options.node_limit
    if not problem.design.is_wide:
        return WIDE_TRIAL_NODES if limit > WIDE_TRIAL_NODES else 0
    selections = problem.count_selections()
    if selections > ENUMERABLE_WITHOUT_TIME_LIMIT:
        return np.inf
    return min(selections // _SELECTIONS_A_NODE, limit)  # which at worst doubles the time of enumeration


def _bound_of_the_rows(problem: Problem, start: Solution, options: SolveOptions) -> float | None:
    """A bound that proves the start, where the side rows keep it small. A tree would meet its ties at every size."""
    side, design = problem.constraints.side_rows, problem.design
    is_worth_it = len(design.columns) ** 2 < min(_MOST_RELAXED**2, _SQUARES_A_NODE * (options.node_limit or np.inf))
    if not (problem.constraints.side_parts and is_worth_it and options.warm_start and start.size < problem.k):
        return None
    if problem.charges_for_size:
        return None
    bound = bound_at_any_size(problem.quadratic.matrix, problem.quadratic.vector, side, problem.gamma)
    if problem.is_closed(start.objective, bound) and design.gram_is_faithful:
        return min(bound, start.objective)
    return None


def _padded(problem: Problem, largest: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Starts for the sizes at which side rows hold each further term at 0, since the local search leaves those out."""
    others = (~largest).nonzero()[0]
    for first in range(min(count, len(others))):
        selected = largest.copy()
        for term in while_in_time(np.roll(others, -first), 0):
            selected[term] = True
            if problem.design.widths @ selected <= problem.k and problem.constraints.allows(selected):
                yield selected.copy()
            else:
                selected[term] = False


def _terms_of_search(problem: Problem, options: SolveOptions, start: Solution | None) -> dict[str, Any]:
    """The arguments that a tree's two searches share. The one for each size has no `start`."""
    check = _check(problem, as_listed=start is None)
    if not problem.constraints.side_parts:
        return {"seconds": options.seconds_left, "gap": options.gap, "check": check}

    def objective(selected: np.ndarray) -> float:
        if start is not None and (selected == start.z).all():
            return start.fit.objective
        found = problem.evaluate(selected)
        return np.inf if found is None or (start is None and problem.dependent_terms(found)) else found.fit.objective

    return {
        "seconds": min(options.seconds_left, seconds_left()),  # past the caller's deadline a fit may be cut short
        "gap": max(options.gap, problem.tolerance / 10),  # selections tie where the rows hold a term at 0
        "check": check,
        "side": Side(problem.constraints.side_rows, objective),
    }


def _check(problem: Problem, as_listed: bool) -> Check | None:
    """A check sees the model that would be returned: the selection as it is listed, or else without its padding."""
    if problem.checker is None:
        return None
    ban_on = problem.checker.ban_on
    position = problem.design.sample.term_position
    known: set[Cut] = set()

    def check(selected: np.ndarray) -> list[np.ndarray] | None:
        failure = ban_on(selected)
        if failure is None:
            solution = problem.evaluate(selected)
            if solution is None:
                return []
            failure = problem.failure(solution if as_listed else problem.unpadded(solution))
        if failure is None:
            return None
        new = [cut for cut in failure.cuts if cut.supersets and cut not in known]
        known.update(new)
        return [np.array([position[name] for name in cut.terms], np.int64) for cut in new]

    return check


def log_search(options: SolveOptions, job: str, result: TreeResult | LikelihoodTree | WideTree) -> None:
    if options.verbose:
        print(
            f"bnb: {job}: {'finished' if result.finished else 'stopped'} after {result.nodes:,} nodes",
            file=sys.stderr,
        )
