"""Stepping a policy by hand."""

import dataclasses
import json
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jgb.checks import check_count, check_values
from jgb.core.environment import Environment
from jgb.core.feedback import Truth
from jgb.core.loop import env_noise, policy_noise
from jgb.core.pairing import check_types, pair, prepare
from jgb.core.policy import Policy, Round
from jgb.core.setting import Spec
from jgb.files import replacing
from jgb.kernels.draws import THREEFRY

_FORMAT = {"format": "jgb player", "version": 1}


class _Choice(NamedTuple):
    action: Array
    probabilities: Any
    observed: Array
    noise: Any
    outer_noise: Any


@partial(jax.jit, static_argnums=0)
def _start(spec: Spec, policy: Policy, env: Environment) -> tuple[Policy, Any]:
    policy = prepare(policy, env, spec)
    return policy, policy.init(spec)


@partial(jax.jit, static_argnums=0)
def _select(
    spec: Spec,
    policy: Policy,
    env: Environment,
    state: Any,
    t: Round,
    key: PRNGKeyArray,
    offered: Any,
) -> _Choice:
    noise, outer_noise = policy_noise(policy, spec, key, t), env_noise(env, spec, key, t)
    graph = env.graph(spec, t, outer_noise)._replace(available=offered)
    action, probabilities = policy.select(state, t, noise, graph.before_acting(spec))
    observed = policy.actions.observed(graph.graph, action).reshape(-1, spec.n_arms).any(axis=0)
    return _Choice(action, probabilities, observed, noise, outer_noise)


@partial(jax.jit, static_argnums=0, donate_argnames="state")
def _update(
    spec: Spec, policy: Policy, env: Environment, state: Any, t: Round, made: _Choice, seen: Array
) -> Any:
    graph = env.graph(spec, t, made.outer_noise)
    feedback = env.reveal(spec, made.outer_noise, policy.actions, made.action, graph, Truth(seen))
    return policy.update(state, t, made.noise, made.action, made.probabilities, feedback)


class Player:
    """A policy that you step yourself, for up to ``horizon`` rounds, with arms named by label.

    ``env`` says what the outcomes are and what an action reveals: usually `jgb.Live`, or a
    `jgb.GraphFeedback` around it.
    ``history`` lists the finished rounds, each as (what was played, {label: outcome}).

    >>> import jgb
    >>> graph = jgb.lattice([3, 3])
    >>> player = jgb.Player(jgb.SpectralUCB(graph), jgb.Live(graph, bounds=(1, 5)), horizon=100)
    >>> player.select() in graph.labels
    True
    >>> player.update(4.5)
    """

    def __init__(self, policy: Policy, env: Environment, horizon: int, seed: int = 0) -> None:
        check_types(policy, env)
        check_count("seed", seed, least=0)
        policy, env, spec = pair(policy, env, horizon)
        if spec.anchored or spec.signals:
            raise ValueError("Anchored and NoisyFeedback need every arm's outcome, so a simulation")
        if spec.restricted:
            raise ValueError("a Player takes no Catalogue; use select(exclude=) and update(arm=)")
        self._spec = dataclasses.replace(spec, restricted=not policy.needs.every_arm)
        self._env, self._key = jax.device_put(env), jax.random.key(seed, impl=THREEFRY)
        self._policy, state = jax.block_until_ready(_start(self._spec, policy, self._env))
        self._state = jax.tree.map(jnp.copy, state)  # updates reuse its buffers
        self._support, self._origin = env.scale().support or (), float(env.scale().absolute(0.0))
        self._choice: _Choice | None = None
        self.history: list[tuple[Any, dict[Hashable, float]]] = []

    def select(self, exclude: Iterable[Hashable] = ()) -> Any:
        """The label of an arm to play outside ``exclude``; a list of them for sets and agents."""
        offered = np.ones(self._spec.n_arms, bool)
        offered[[self._arm(label) for label in exclude]] = False
        return self._select_among(offered)

    def update(
        self, outcome: float | Mapping[Hashable, float], arm: Hashable | None = None
    ) -> None:
        """Finish a round with the played arm's ``outcome``, or every revealed arm's, by label.

        Give ``arm`` if it was not the selected one, such as for a rating known beforehand.
        """
        if arm is not None:
            self._select_among(np.arange(self._spec.n_arms) == self._arm(arm))
        if self._choice is None:
            raise ValueError("call select() before update(), or name the arm")
        arms = np.flatnonzero(np.asarray(self._choice.observed))
        labels = [self._spec.labels[index] for index in arms]
        given = outcome if isinstance(outcome, Mapping) else {self._sole_arm(): outcome}
        if missing := [label for label in labels if label not in given]:
            raise ValueError(f"this action reveals {missing}; give outcomes by their labels")
        outcomes = {label: float(given[label]) for label in labels}
        name = "given the environment's bounds, the outcome"
        measured = np.array(list(outcomes.values())) - self._origin
        name += f" less {self._origin:.9g}" if self._origin else ""
        check_values(name, measured, *self._support)
        seen = np.zeros(self._spec.n_arms, jnp.result_type(float))
        seen[arms] = measured
        self._state = _update(*self._arguments(), self._choice, seen)
        self.history.append((self._played(), outcomes))
        self._choice = None

    def diagnostics(self) -> dict[str, np.ndarray]:
        """The policy's diagnostics, such as a posterior's ``mean`` and ``width`` [N]."""
        found = self._policy.diagnostics(self._state, jnp.asarray(len(self.history) + 1))
        return {name: np.array(value) for name, value in found.items()}

    def save(self, path: str | PathLike[str]) -> None:
        """Write `history` as JSON, replacing ``path`` only once the new file is whole."""
        if len(self._by_text) < self._spec.n_arms:
            raise ValueError("two arms' labels read the same as text, so they cannot be saved")
        rounds = [
            {"played": str(played), "outcomes": {str(label): seen[label] for label in seen}}
            for played, seen in self.history
        ]
        with replacing(path) as file:
            file.write(json.dumps(_FORMAT | {"rounds": rounds}).encode())

    def restore(self, path: str | PathLike[str]) -> None:
        """Replay a saved history into this new player, which then has the saved state."""
        if self.history:
            raise ValueError("restore() needs a new Player, and this one has played")
        saved = json.loads(Path(path).read_bytes())
        if not isinstance(saved, dict) or {name: saved.get(name) for name in _FORMAT} != _FORMAT:
            raise ValueError(f"{path} is not a saved Player of format version 1")
        for number, entry in enumerate(saved["rounds"], 1):
            if unknown := entry["outcomes"].keys() - self._by_text.keys():
                raise ValueError(
                    f"{path} has outcomes of arms that are not here: {sorted(unknown)}"
                )
            arm = self._by_text[entry["played"]] if self._spec.restricted else None
            if arm is None and str(self.select()) != entry["played"]:
                raise ValueError(
                    f"round {number} of {path} differs from what this player would play; "
                    "build it with the same policy, horizon and seed"
                )
            outcomes = {self._by_text[text]: seen for text, seen in entry["outcomes"].items()}
            self.update(outcomes, arm)

    @cached_property
    def _arms(self) -> dict[Hashable, int]:
        return {self._spec.labels[arm]: arm for arm in range(self._spec.n_arms)}

    @cached_property
    def _by_text(self) -> dict[str, Hashable]:
        return {str(label): label for label in self._arms}

    def _arm(self, label: Hashable) -> int:
        if label not in self._arms:
            raise ValueError(f"no arm has the label {label!r}")
        return self._arms[label]

    def _select_among(self, offered: np.ndarray) -> Any:
        if len(self.history) == self._spec.horizon:
            raise ValueError(f"all {self._spec.horizon} rounds of the horizon have been played")
        if not offered.any():
            raise ValueError("every arm is excluded")
        if not self._spec.restricted and not offered.all():
            raise ValueError(f"{type(self._policy).__name__} needs a free choice among all arms")
        mask = offered if self._spec.restricted else None
        self._choice = _select(*self._arguments(), self._key, mask)
        return self._played()

    def _played(self) -> Any:
        assert self._choice is not None
        action, labels = np.asarray(self._choice.action), self._spec.labels
        if not action.ndim:
            return labels[int(action)]
        return [labels[arm] for arm in (np.flatnonzero(action) if action.dtype == bool else action)]

    def _sole_arm(self) -> Hashable:
        if isinstance(played := self._played(), list):
            raise ValueError("several arms were played; give their outcomes by label")
        return played

    def _arguments(self) -> tuple[Any, ...]:
        return self._spec, self._policy, self._env, self._state, np.int32(len(self.history) + 1)
