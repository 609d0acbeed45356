"""One run of each headline policy, written for Numba. Each returns the final regret."""

import numba
import numpy as np

compiled = numba.njit(fastmath=True, nogil=True, error_model="numpy")
ZERO, ONE = np.float32(0), np.float32(1)
GROUP = 128


@compiled
def spectral_ucb(exploration, covariance, means, errors):
    """A Cholesky row for each streak of one arm. The open streak's row is rescaled in place."""
    horizon, arms = len(errors), len(means)
    factor, across = np.empty((horizon, arms), np.float32), np.empty(horizon, np.float32)
    estimate, variance = np.zeros(arms, np.float32), np.diag(covariance).copy()
    bounds = exploration * np.sqrt(variance)
    top, current, pulls, earned = -1, -1, ZERO, 0.0
    for error in errors:
        arm = bounds.argmax()
        if arm != current:
            if top >= 0:
                factor[top] *= np.sqrt(pulls / (ONE + pulls * factor[top, current]))
            top, current, pulls = top + 1, arm, ZERO
            factor[top] = covariance[arm]
            if top:
                across[:top] = factor[:top, arm]
                factor[top] -= across[:top] @ factor[:top]
        link = factor[top]
        before, after = ONE + pulls * link[arm], ONE + (pulls + ONE) * link[arm]
        shift, shrink = (means[arm] + error - estimate[arm]) / after, ONE / (before * after)
        for node in range(arms):
            estimate[node] += shift * link[node]
            variance[node] -= shrink * link[node] * link[node]
            bounds[node] = estimate[node] + exploration * np.sqrt(max(variance[node], ZERO))
        pulls += ONE
        earned += means[arm]
    return horizon * means.max() - earned


@compiled
def _through_gram(inverse_root, given, size, result):
    """``result`` = (I + the pulls' prior covariance)⁻¹ ``given``."""
    result[:size] = 0
    for index in range(size):
        row, inner = inverse_root[index], ZERO
        for other in range(index + 1):
            inner += row[other] * given[other]
        for other in range(index + 1):
            result[other] += inner * row[other]


@compiled
def spectral_ts(exploration, covariance, means, errors, prior_draws, perturbations):
    """Matheron's rule, with one covariance row read for each distinct arm."""
    horizon, arms = len(errors), len(means)
    inverse_root = np.zeros((horizon, horizon), np.float32)
    history, rewards = np.empty(horizon, np.uint32), np.empty(horizon, np.float32)
    given, solved = np.empty(horizon, np.float32), np.empty(horizon, np.float32)
    by_arm, sample, earned = np.zeros(arms, np.float32), np.empty(arms, np.float32), 0.0
    for t in range(horizon):
        for node in range(arms):
            sample[node] = exploration * prior_draws[t, node]
        for pull in range(t):
            given[pull] = (
                rewards[pull] - sample[history[pull]] - exploration * perturbations[t, pull]
            )
        _through_gram(inverse_root, given, t, solved)
        for pull in range(t):
            by_arm[history[pull]] += solved[pull]
        for pulled in history[:t]:
            weight, row = by_arm[pulled], covariance[pulled]
            by_arm[pulled] = 0
            if weight != 0:
                for node in range(arms):
                    sample[node] += weight * row[node]
        arm = sample.argmax()
        for pull in range(t):
            given[pull] = covariance[arm, history[pull]]
        _through_gram(inverse_root, given, t, solved)
        spread = ONE + covariance[arm, arm]
        for pull in range(t):
            spread -= given[pull] * solved[pull]
        inverse_root[t, t] = scale = ONE / np.sqrt(spread)
        for pull in range(t):
            inverse_root[t, pull] = -scale * solved[pull]
        history[t], rewards[t] = arm, means[arm] + errors[t]
        earned += means[arm]
    return horizon * means.max() - earned


@compiled
def _reach(weights, place, mass):
    """From ``place`` on, where the weights add up to ``mass``, and how much of it is left there."""
    while mass > weights[place] and place + 1 < len(weights):
        mass -= weights[place]
        place += 1
    return place, mass


@compiled
def dense_exp3ix(seed, rate, horizon, means, offsets, targets, in_edges):
    """Only the arms that lose are charged, each with one product of two vectors."""
    np.random.seed(seed)
    arms = len(means)
    exponents, weights = np.zeros(arms, np.float32), np.ones(arms, np.float32)
    changed, lost = np.empty(arms, np.uint32), 0.0
    for _ in range(horizon):
        mass, count = weights.sum(), 0
        arm = _reach(weights, 0, np.random.random() * mass)[0]
        lost += means[arm]
        for neighbour in targets[offsets[arm] : offsets[arm + 1]]:
            changed[count] = neighbour
            count += np.random.random() < means[neighbour]
        for loser in changed[:count]:
            watching = ZERO
            for other in range(arms):
                watching += weights[other] * in_edges[loser, other]
            exponents[loser] -= rate / (rate + watching / mass)
        for loser in changed[:count]:
            weights[loser] = np.exp(exponents[loser])
        if mass < 1e-6:
            exponents -= exponents.max()
            weights[:] = np.exp(exponents)
    return lost - horizon * means.min()


@compiled
def sparse_exp3ix(seed, rate, horizon, means, offsets, targets):
    """For an undirected graph. The weights are summed in groups, so that a draw skips most."""
    np.random.seed(seed)
    arms = len(means)
    weights, sums = np.ones(arms), np.bincount(np.arange(arms) // GROUP, np.ones(arms))
    changed, steps = np.empty(arms, np.uint32), np.empty(arms)
    mass, lost = float(arms), 0.0
    for _ in range(horizon):
        group, left = _reach(sums, 0, np.random.random() * mass)
        arm, count = _reach(weights, group * GROUP, left)[0], 0
        lost += means[arm]
        for neighbour in targets[offsets[arm] : offsets[arm + 1]]:
            changed[count] = neighbour
            count += np.random.random() < means[neighbour]
        for place in range(count):
            watching = 0.0
            for other in targets[offsets[changed[place]] : offsets[changed[place] + 1]]:
                watching += weights[other]
            steps[place] = weights[changed[place]] * (np.exp(-rate / (rate + watching / mass)) - 1)
        for place in range(count):
            weights[changed[place]] += steps[place]
            sums[changed[place] // GROUP] += steps[place]
            mass += steps[place]
        if mass < 1e-3:
            weights *= arms / weights.sum()
            sums, mass = np.bincount(np.arange(arms) // GROUP, weights), float(arms)
    return lost - horizon * means.min()
