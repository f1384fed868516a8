"""What the solvers of mixed-integer quadratic problems share: they take the factory's model as it is."""

import threading
import time
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from regmodel.backends.base import Answer, Backend, Capability, SolveOptions
from regmodel.errors import LicenceError
from regmodel.factory.formulation import Formulation, formulate
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.base import Form

_RESCALE_BEYOND = 4
# Pyomo's interfaces swap the process's streams and pause its collector, and break if two threads interleave there.
PYOMO_LOCK = threading.Lock()


class Run(NamedTuple):
    """A solver's report, in the model's units. With an `objective`, its solution has been loaded into the model.

    After numerical trouble, or a claim of infeasibility, which the start refutes, there is no `bound`.
    """

    objective: float | None
    bound: float | None
    converged: bool
    interrupted: bool
    solve_seconds: float


class GeneralBackend(Backend):
    capabilities = frozenset({Capability.SIDE_ROWS, Capability.LMS, Capability.SOS1})
    quadratic: ClassVar[Any] = "gram"

    @abstractmethod
    def run(self, built: Formulation, options: SolveOptions) -> Run:
        """Solve the Pyomo model to a relative gap well inside the problem's tolerance."""

    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        began = time.perf_counter()
        built = formulate(problem, start, Form(self.quadratic, options.link))
        if problem.loss.degree == 2 and built.box.floor is None and not problem.design.gram_is_faithful:
            return Answer(
                note=f"Some columns are so nearly dependent that no bound from {self.name} could be trusted, "
                "so this is the local search's answer. The backends bnb and highs can prove such a problem."
            )
        if not options.seconds_left:
            return Answer(build_seconds=time.perf_counter() - began)
        run = self.run(built, options)
        bound = run.objective if run.converged and built.is_continuous else run.bound
        answer = Answer(bound=None if bound is None else bound / built.magnification, interrupted=run.interrupted)
        if run.objective is not None:
            z, fit, objective = built.read_z(), built.read_fit(), run.objective / built.magnification
            answer = replace(answer, z=z, objective=objective, fit=fit)
            if run.converged and objective < start.objective / _RESCALE_BEYOND:
                # The model's scale and bounds came from a far worse start, and are too coarse to prove this solution.
                better = problem.evaluate(z, fit.on(problem.design.columns_of(z > 0.5)))
                if better and better.objective < start.objective / 2 and not problem.is_closed(better.objective, 0):
                    again = self.solve(problem, better, options)
                    return again if again.z is not None else replace(again, z=better.z)
        return replace(answer, build_seconds=time.perf_counter() - began - run.solve_seconds)

    def install_hint(self) -> str:
        return f'From a checkout of regmodel, run: pip install ".[{self.name}]". Or choose --backend auto.'

    def licence_error(self, built: Formulation) -> LicenceError:
        model = built.model
        return LicenceError(
            f"The model has {model.nvariables():,} variables and {model.nconstraints():,} rows, which is beyond the "
            f"limit of the {self.name} licence. {self.remark} Install a full licence, drop columns, "
            "or choose --backend auto, highs or scip, which have no limit."
        )
