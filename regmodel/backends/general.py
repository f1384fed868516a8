"""What the solvers of mixed-integer quadratic problems share: they take the factory's model as it is."""

import threading
from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from regmodel.backends.base import Answer, Backend, Capability, SolveOptions, total_nodes
from regmodel.backends.covering import Covering, Master, Proposal
from regmodel.errors import LicenceError
from regmodel.factory.formulation import formulate
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.base import Form
from regmodel.losses.least_squares import weighted_sum

_RESCALE_BEYOND = 4
# Pyomo's interfaces swap the process's streams and pause its collector, and break if two threads interleave there.
PYOMO_LOCK = threading.Lock()


class GeneralBackend(Backend):
    capabilities = frozenset(
        {Capability.SIDE_ROWS, Capability.LMS, Capability.LOSSES, Capability.LIKELIHOODS, Capability.SOS1}
    )
    quadratic: Any = "gram"

    @abstractmethod
    def run(self, model: pyo.ConcreteModel, gap: float, options: SolveOptions) -> Answer:
        """Solve a Pyomo model to this relative gap, and answer in its units.

        With an `objective`, its solution has been loaded into the model. After numerical trouble, or a claim of
        infeasibility, there is no `bound`.
        """

    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        if problem.loss.link:
            master = _Master(self, problem, options)
            answer = Covering(problem, master, options).run(start)
            return replace(answer, nodes=master.nodes, free_binaries=len(start.z))
        built = formulate(problem, start, Form(self.quadratic, options.link, options.fixing))
        if built.box.floor is None and not problem.design.gram_is_faithful:
            return Answer(
                note=f"Some columns are so nearly dependent that no bound from {self.name} could be trusted, "
                "so this is the local search's answer. The backends bnb and highs can prove such a problem."
            )
        answer = (
            self.run(built.model, max(problem.tolerance / 10, options.gap), options)
            if options.seconds_left
            else Answer(solve_seconds=0.0)
        )
        bound = None if answer.bound is None else answer.bound / built.magnification
        answer = replace(answer, bound=bound, free_binaries=len(built.model.z))
        if answer.objective is None:
            return answer
        z, fit, objective = built.read_z(), built.read_fit(), answer.objective / built.magnification
        if objective < start.objective / _RESCALE_BEYOND and options.seconds_left and not answer.interrupted:
            # The model's scale and bounds came from a far worse start, and are too coarse to prove this solution.
            better = problem.evaluate(z, fit)
            if better and better.objective < start.objective / 2 and not problem.is_closed(better.objective, 0):
                again = self.solve(problem, better, options)
                again = replace(again, nodes=total_nodes(answer.nodes, again.nodes))
                return again if again.z is not None else replace(again, z=better.z)
        return replace(answer, z=z, objective=objective, fit=fit)

    def install_hint(self) -> str:
        return f'From a checkout of regmodel, run: pip install ".[{self.name}]". Or choose --backend auto.'

    def licence_error(self, model: pyo.ConcreteModel) -> LicenceError:
        return LicenceError(
            f"The model has {model.nvariables():,} variables and {model.nconstraints():,} rows, which is beyond the "
            f"limit of the {self.name} licence. {self.remark} Install a full licence, drop columns, "
            "or choose --backend auto, highs or scip, which have no limit."
        )


class _Master(Master):
    """`idle` frees every row on z at a cost of 1, so that a solver's bound says when no selection is left."""

    def __init__(self, backend: GeneralBackend, problem: Problem, options: SolveOptions) -> None:
        self._backend, self._options, constraints = backend, replace(options, warm_start=False), problem.constraints
        self.nodes: int | None = None
        lower, upper, integer = (values.tolist() for values in constraints.variable_bounds())
        self._model = model = pyo.ConcreteModel()
        model.x = pyo.Var(
            range(len(lower)),
            within=lambda _, at: pyo.Integers if integer[at] else pyo.Reals,
            bounds=lambda _, at: (lower[at], upper[at]),
        )
        model.idle, model.rows = pyo.Var(within=pyo.Binary), pyo.ConstraintList()
        model.objective, x = pyo.Objective(expr=model.idle), list(model.x.values())
        self._z, self._widths = x[: len(problem.design.terms)], problem.design.widths
        for row, (least, most) in enumerate(zip(constraints.lower.tolist(), constraints.upper.tolist(), strict=True)):
            entries = constraints.matrix[[row]]
            if entries.nnz and np.isfinite([least, most]).any():
                model.rows.add((least, weighted_sum(entries.data, [x[at] for at in entries.indices]), most))

    def add_rows(self, matrix: np.ndarray, lower: float) -> None:
        for row in matrix:
            self._model.rows.add(
                weighted_sum(row, self._z) + float(lower - row[row < 0].sum()) * self._model.idle >= float(lower)
            )

    def propose(self, size: int) -> Proposal:
        model = self._model
        model.del_component("size")
        model.size = pyo.Constraint(
            expr=weighted_sum(self._widths, self._z) - int(self._widths.sum()) * model.idle <= size
        )
        answer = self._backend.run(model, 0.0, self._options) if self._options.seconds_left else Answer()
        self.nodes = total_nodes(self.nodes, answer.nodes)
        if answer.objective is not None and answer.objective < 0.5:
            return Proposal(np.array([z.value > 0.5 for z in self._z]), True, answer.interrupted)
        return Proposal(None, (answer.bound or 0.0) > 0.5, answer.interrupted)
