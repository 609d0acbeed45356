"""Many problem instances in one sweep."""

from collections.abc import Callable
from typing import Any

from jgb.core.environment import Environment
from jgb.graphs.graph import as_graph


class Problems:
    """One problem for each combination of named ``coordinates``, to sweep in place of ``env``.

    ``make(**combination)`` returns an environment, or a pair (environment, graph or basis) whose
    second item goes to `Policy.with_graph`. The coordinates are the results' first dimensions.

    >>> import jgb
    >>> problems = jgb.Problems(lambda gap: jgb.BernoulliLosses([0.5 - gap, 0.5]), gap=[0.1, 0.2])
    >>> jgb.sweep(jgb.Exp3(), problems, 100, 8)["regret"].dims
    ('gap', 'seed', 'round')
    """

    def __init__(self, make: Callable[..., Any], /, **coordinates: Any) -> None:
        if not callable(make):
            raise TypeError(f"Problems takes a function that makes one problem, not {make!r:.60}")
        self.make, self.coordinates = make, coordinates

    def build(self, combination: dict[str, Any]) -> tuple[Environment, Any]:
        """The environment of one ``combination``, and its graph or basis, or None."""
        made = self.make(**combination)
        env, source = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
        if not isinstance(env, Environment):
            raise TypeError(
                "a problem must be an environment or a pair (environment, graph), "
                f"but {combination!r:.80} gave {made!r:.80}"
            )
        env.validate()
        return env, as_graph(source) if hasattr(source, "edges") else source
