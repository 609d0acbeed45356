"""The policy protocol."""

import abc
from typing import Any, Self

from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from jgb.core.actions import Actions
from jgb.core.feedback import Feedback, Shown
from jgb.core.graph_holder import GraphHolder
from jgb.core.setting import Known, Needs, Pool, Spec

Round = Int[Array, ""]


class Policy(GraphHolder):
    """An immutable learner with pure methods. Subclasses write `init`, `select` and `update`.

    Its fields are its parameters, and any of them can be an axis of a sweep. What it learns lives
    in a separate state, a pytree whose shapes never change. Rounds count from t = 1.
    """

    @property
    def needs(self) -> Needs:
        """What the environment must offer. By default, the played arm's own outcome."""
        return Needs()

    @property
    def actions(self) -> Actions:
        """What an action is. By default, one arm's index."""
        return Actions()

    @property
    def runs_alone(self) -> bool:
        """Whether, once prepared, a CPU should finish one run of a batch before the next."""
        return False

    def survey(self, spec: Spec, pool: Pool | None) -> Self:
        """Check sizes and do graph work, on the host, before anything is compiled."""
        return self

    def prepare(self, spec: Spec, known: Known) -> Self:
        """Derive arrays and tunings from the fields. It is traced, and shared by all seeds."""
        return self

    @abc.abstractmethod
    def init(self, spec: Spec) -> Any:
        """The state before round 1."""

    def observe(self, state: Any, arm: Array, reward: ArrayLike) -> Any:
        """The state after seeing ``reward`` at an ``arm`` that the policy did not choose."""
        raise TypeError(f"{type(self).__name__} cannot learn from arms that it did not choose")

    def draw(self, spec: Spec, key: PRNGKeyArray) -> Any:
        """One round's randomness, drawn ahead and shared by a grid. By default, ``key`` itself."""
        return key

    @abc.abstractmethod
    def select(self, state: Any, t: Round, noise: Any, shown: Shown) -> tuple[Array, Array | None]:
        """The action, and the probabilities [K] that it was drawn from, or None."""

    @abc.abstractmethod
    def update(
        self,
        state: Any,
        t: Round,
        noise: Any,
        action: Array,
        probabilities: Any,
        feedback: Feedback,
    ) -> Any:
        """The state after round ``t``."""

    def diagnostics(self, state: Any, t: Round) -> dict[str, Array]:
        """Arrays that ``record`` can name, from the state that round ``t`` chooses in."""
        return {}
