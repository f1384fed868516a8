"""What the solvers of mixed-integer quadratic problems share: they take the factory's model as it is."""

import threading
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from regmodel.backends.base import Answer, Backend, Capability, SolveOptions
from regmodel.errors import LicenceError
from regmodel.factory.formulation import Formulation, formulate
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.base import Form

_RESCALE_BEYOND = 4
# Pyomo's interfaces swap the process's streams and pause its collector, and break if two threads interleave there.
PYOMO_LOCK = threading.Lock()


class GeneralBackend(Backend):
    capabilities = frozenset({Capability.SIDE_ROWS, Capability.LMS, Capability.LOSSES, Capability.SOS1})
    quadratic: ClassVar[Any] = "gram"

    @abstractmethod
    def run(self, built: Formulation, options: SolveOptions) -> Answer:
        """Solve the Pyomo model to a relative gap well inside the problem's tolerance, and answer in its units.

        With an `objective`, its solution has been loaded into the model. After numerical trouble, or a claim of
        infeasibility, which the start refutes, there is no `bound`.
        """

    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        built = formulate(problem, start, Form(self.quadratic, options.link))
        if built.box.floor is None and not problem.design.gram_is_faithful:
            return Answer(
                note=f"Some columns are so nearly dependent that no bound from {self.name} could be trusted, "
                "so this is the local search's answer. The backends bnb and highs can prove such a problem."
            )
        answer = self.run(built, options) if options.seconds_left else Answer(solve_seconds=0.0)
        answer = replace(answer, bound=None if answer.bound is None else answer.bound / built.magnification)
        if answer.objective is None:
            return answer
        z, fit, objective = built.read_z(), built.read_fit(), answer.objective / built.magnification
        if objective < start.objective / _RESCALE_BEYOND and options.seconds_left and not answer.interrupted:
            # The model's scale and bounds came from a far worse start, and are too coarse to prove this solution.
            better = problem.evaluate(z, fit)
            if better and better.objective < start.objective / 2 and not problem.is_closed(better.objective, 0):
                again = self.solve(problem, better, options)
                return again if again.z is not None else replace(again, z=better.z)
        return replace(answer, z=z, objective=objective, fit=fit)

    def install_hint(self) -> str:
        return f'From a checkout of regmodel, run: pip install ".[{self.name}]". Or choose --backend auto.'

    def licence_error(self, built: Formulation) -> LicenceError:
        model = built.model
        return LicenceError(
            f"The model has {model.nvariables():,} variables and {model.nconstraints():,} rows, which is beyond the "
            f"limit of the {self.name} licence. {self.remark} Install a full licence, drop columns, "
            "or choose --backend auto, highs or scip, which have no limit."
        )
