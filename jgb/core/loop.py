"""The one loop that plays every policy against every environment."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from jgb.core.environment import Environment
from jgb.core.policy import Policy, Round
from jgb.core.recording import Recording, Run
from jgb.core.regret import Ledger
from jgb.core.setting import Spec
from jgb.kernels import batching

_ENV_INIT, _ENV_DRAW, _POLICY_DRAW = range(3)
_BLOCK_BYTES = 32 * 1024  # of one seed's draws
_CACHED_BLOCK_BYTES = 2**21  # of all the draws of a CPU's batch
_LONGEST_BLOCK = 1024
_SHORTEST_UNROLLED = 200  # rounds, below which the longer compilation does not pay


class _Carry(NamedTuple):
    policy_state: Any
    env_state: Any
    ledger: Ledger | None


class _Start(NamedTuple):
    """A run that has not begun. One that is a single block builds its state where it plays."""

    key: PRNGKeyArray
    observed: Any


def size_in_bytes(tree: Any) -> int:
    """The memory that the arrays, or array shapes, in ``tree`` take."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def runs_alone(policy: Policy) -> bool:
    """Whether a batch of this prepared policy's runs is played one run after another."""
    return policy.runs_alone and batching.on_cpu()


def _round_key(key: PRNGKeyArray, role: int, t: Round) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(key, role), t)


def policy_noise(policy: Policy, spec: Spec, key: PRNGKeyArray, t: Round) -> Any:
    """The policy's randomness in round ``t`` of the run with this ``key``."""
    return policy.draw(spec, _round_key(key, _POLICY_DRAW, t))


def env_noise(env: Environment, spec: Spec, key: PRNGKeyArray, t: Round) -> Any:
    """The environment's randomness in round ``t`` of the run with this ``key``."""
    return env.draw(spec, _round_key(key, _ENV_DRAW, t))


def _begin(policy: Policy, env: Environment, spec: Spec, start: _Start, ledger: Any) -> _Carry:
    """What round 1 starts from, with an empty ledger shaped like ``ledger``."""
    state = policy.init(spec)
    if spec.given:

        def observe(state: Any, seen: Any) -> tuple[Any, None]:
            return policy.observe(state, *seen), None

        state, _ = lax.scan(observe, state, start.observed)
    env_state = env.init(spec, jax.random.fold_in(start.key, _ENV_INIT))
    return _Carry(state, env_state, jax.tree.map(jnp.zeros_like, ledger))


def _step(
    policy: Policy, env: Environment, spec: Spec, recording: Recording, carry: _Carry, inputs: Any
) -> tuple[_Carry, dict[str, Array]]:
    t, own_noise, outer_noise = inputs
    actions, scale = policy.actions, env.scale()
    graph = env.graph(spec, t, outer_noise)
    shown = graph._replace(available=env.available(carry.env_state, t)).before_acting(spec)
    action, probabilities = policy.select(carry.policy_state, t, own_noise, shown)
    env_state, truth = env.step(carry.env_state, t, outer_noise, action, probabilities)
    feedback = env.reveal(spec, outer_noise, actions, action, graph, truth)
    state = policy.update(carry.policy_state, t, own_noise, action, probabilities, feedback)

    ledger = carry.ledger or Ledger.empty(feedback.outcome.shape, truth, shown.available)
    ledger = ledger.add(actions, scale, action, probabilities, truth, shown.available)
    regret = ledger.regret(actions)
    losses = scale.absolute(truth.outcomes) if scale.losses else scale.loss(truth.outcomes)
    offered = {
        **env.diagnostics(env_state, t),
        **policy.diagnostics(carry.policy_state, t),
        "regret": regret.mean(),
        "agent_regret": regret if regret.ndim else None,
        "action": action,
        "probabilities": probabilities,
        "reward": actions.total(scale.reward(truth.outcomes), action),
        "loss": actions.total(losses, action),
        "observed": feedback.observed > 0,
        "outcomes": scale.absolute(truth.outcomes),
    }
    return _Carry(state, env_state, ledger), recording.pick(offered)


def _block_bytes(policy: Policy, state: Any, seeds: int) -> int:
    """How much of one seed's draws and records a block of rounds may hold."""
    budget = min(_BLOCK_BYTES, _CACHED_BLOCK_BYTES // seeds) if batching.on_cpu() else _BLOCK_BYTES
    # Each block copies a lone run's state in and out, so a block must outweigh the state.
    return max(budget, 3 * size_in_bytes(state)) if runs_alone(policy) else budget


def _block_length(horizon: int, round_bytes: int, budget: int) -> int:
    """How many rounds to draw at once. A divisor of the horizon saves compiling a last block."""
    longest = max(1, min(budget // round_bytes, _LONGEST_BLOCK, horizon))
    divisors = (length for length in range(longest, longest // 4, -1) if horizon % length == 0)
    return next(divisors, longest)


def _rounds_a_turn(policy: Policy, spec: Spec) -> int:
    """How far to unroll: it saves a lone CPU run its copies, and a GPU's light steps launches."""
    if spec.horizon < _SHORTEST_UNROLLED:
        return 1
    if batching.on_cpu():
        return 2 if policy.runs_alone else 1
    return 1 if policy.runs_alone else 10


def play(
    policy: Policy,
    env: Environment,
    key: PRNGKeyArray,
    spec: Spec,
    recording: Recording,
    observed: Any = None,
    seeds: int = 1,
) -> Run:
    """One run of a prepared ``policy``. ``seeds`` is how many the caller batches, if known."""

    unroll = _rounds_a_turn(policy, spec)

    def draw(t: Round) -> Any:
        return t, policy_noise(policy, spec, key, t), env_noise(env, spec, key, t)

    origin, inputs = _Start(key, observed), jax.eval_shape(draw, 1)
    first = jax.eval_shape(lambda: _begin(policy, env, spec, origin, None))
    (_, _, ledger), records = jax.eval_shape(
        partial(_step, policy, env, spec, recording), first, inputs
    )
    budget = _block_bytes(policy, first.policy_state, seeds)
    length = _block_length(spec.horizon, size_in_bytes((inputs, records)), budget)

    def scan(policy: Policy, env: Environment, carry: _Carry | _Start, inputs: Any) -> Any:
        carry = _begin(policy, env, spec, carry, ledger) if isinstance(carry, _Start) else carry
        return lax.scan(partial(_step, policy, env, spec, recording), carry, inputs, unroll=unroll)

    play_rounds = batching.one_at_a_time(scan) if runs_alone(policy) else scan

    def block(length: int, progress: tuple[Any, Any], start: Any) -> Any:
        rounds = start + jnp.arange(1, length + 1)
        carry, records = play_rounds(policy, env, progress[0], jax.vmap(draw)(rounds))
        if recording.rounds is None:
            return (carry, None), records
        return (carry, _keep(progress[1], records, rounds, recording.rounds)), None

    kept = None
    if recording.rounds is not None:
        size = len(recording.rounds)
        kept = jax.tree.map(lambda one: jnp.zeros((size, *one.shape), one.dtype), records)
    progress: tuple[Any, Any] = origin, kept
    parts = []
    blocks = (spec.horizon // length) * (spec.horizon > length)
    if blocks:
        progress = _begin(policy, env, spec, origin, ledger), kept
        progress, stacked = lax.scan(partial(block, length), progress, jnp.arange(blocks) * length)
        parts.append(jax.tree.map(lambda part: lax.collapse(part, 0, 2), stacked))
    if rest := spec.horizon - blocks * length:
        progress, last = block(rest, progress, blocks * length)
        parts.append(last)
    carry, kept = progress
    return Run(
        kept or jax.tree.map(lambda *part: jnp.concatenate(part), *parts), carry.policy_state
    )


def _keep(kept: Any, records: Any, rounds: Array, wanted: tuple[int, ...]) -> Any:
    """Copy the ``records`` of those ``rounds`` that are ``wanted`` into their places."""
    table = jnp.asarray(wanted)
    places = jnp.searchsorted(table, rounds[0]) + jnp.arange(min(len(rounds), len(wanted)))
    offsets = table.at[places].get(mode="clip") - rounds[0]
    places = jnp.where(offsets < len(rounds), places, len(wanted))
    return jax.tree.map(
        lambda into, new: into.at[places].set(new.at[offsets].get(mode="clip"), mode="drop"),
        kept,
        records,
    )
