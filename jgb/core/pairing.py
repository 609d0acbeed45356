"""The stages that fit a policy to an environment before round 1."""

import dataclasses
from typing import TypeVar

import jax

from jgb.checks import check_count
from jgb.core.arm_data import in_arm_order, unlabelled
from jgb.core.environment import Environment
from jgb.core.policy import Policy
from jgb.core.setting import Known, Pool, Spec
from jgb.core.tracing import holds_users_code

AnyPolicy = TypeVar("AnyPolicy", bound=Policy)
_MAX_HORIZON = 2**31 - 2


def check_types(policy: Policy, env: Environment) -> None:
    """Raise unless the arguments are a valid policy and a valid environment."""
    for part, kind in ((policy, Policy), (env, Environment)):
        if not isinstance(part, kind):
            raise TypeError(f"expected an instance of jgb.{kind.__name__}, not {part!r:.80}")
        part.validate()
        for path, leaf in jax.tree.leaves_with_path(part):
            if hasattr(leaf, "to_numpy"):
                raise TypeError(
                    f"{type(part).__name__}{jax.tree_util.keystr(path)} holds labelled data; "
                    "give it an array in arm order, such as graph.align(values)"
                )


def _disclosed(env: Environment, spec: Spec) -> Pool | None:
    return None if spec.graph_shown == "never" else env.pool(spec)


def pair(
    policy: AnyPolicy, env: Environment, horizon: int, given: int = 0
) -> tuple[AnyPolicy, Environment, Spec]:
    """The host stage: refuse a pairing that cannot work, and let the policy survey the graphs.

    Both come back with their data in arm order, and the labels in the spec alone.
    """
    check_count("horizon", horizon)
    if horizon > _MAX_HORIZON:
        raise ValueError(f"horizon can be at most {_MAX_HORIZON:,}, not {horizon:,}")
    spec = env.spec(int(horizon))
    several = policy.actions.several_arms or spec.reveals != "own" or spec.anchored or spec.signals
    policy, env, labels = in_arm_order(policy, env, spec.labels, spec.n_arms)
    if need := policy.needs.unmet(spec):
        raise ValueError(f"{type(policy).__name__} needs {need}")
    # A user's wrapper may change the outcomes or keep the feedback, unknown to `outcomes_at`.
    sparse = spec.sparse and not holds_users_code((policy, env)) and spec.reveals != "all"
    sparse &= not (policy.actions.several_arms or spec.anchored or spec.signals or spec.restricted)
    with jax.ensure_compile_time_eval():
        blurred = env.scale().blurs_rewards()
        spec = dataclasses.replace(
            spec, several_arms=several, labels=labels, given=given, blurred=blurred, sparse=sparse
        )
        return *unlabelled((policy.survey(spec, _disclosed(env, spec)), env)), spec


def prepare(policy: AnyPolicy, env: Environment, spec: Spec) -> AnyPolicy:
    """The traced stage: the policy with everything derived that does not depend on the seed."""
    return policy.prepare(spec, Known(env.scale(), _disclosed(env, spec)))
