import numpy as np


def laplacian(weights):
    return np.diag(weights.sum(axis=1)) - weights


def posterior(features, precisions, arms, rewards):
    """The arms' means and covariance, from V = Λ + XᵀX."""
    seen = features[np.asarray(arms, int)]
    inverse = np.linalg.inv(np.diag(precisions) + seen.T @ seen)
    return features @ inverse @ seen.T @ np.asarray(rewards, float), features @ inverse @ features.T


def graph_posterior(weights, regularization, arms, rewards):
    counts = np.bincount(arms, minlength=len(weights))
    sums = np.bincount(arms, np.asarray(rewards, float), len(weights))
    covariance = np.linalg.inv(laplacian(weights) + np.diag(counts + regularization))
    return covariance @ sums, covariance


def model(weights, regularization, rank=None):
    values, vectors = np.linalg.eigh(laplacian(weights))
    return vectors[:, :rank], values[:rank] + regularization


def trajectory(features, precisions, arms, rewards):
    """The means and widths [T, N] before each round."""
    arms, rewards = np.asarray(arms), np.asarray(rewards)
    steps = [posterior(features, precisions, arms[:t], rewards[:t]) for t in range(len(arms))]
    return np.array([mean for mean, _ in steps]), np.sqrt([np.diag(cov) for _, cov in steps])


def eliminator(features, precisions, beta, arms, rewards):
    """The active arms and the widths [T, N] before each round."""
    active, start, actives, widths = np.ones(len(features), bool), 1, [], []
    for t in range(1, len(arms) + 1):
        phase = slice(start - 1, t - 1)
        mean, covariance = posterior(features, precisions, arms[phase], rewards[phase])
        width = np.sqrt(np.diag(covariance))
        if t == 2 * start:
            active = active & (mean + beta * width >= (mean - beta * width)[active].max())
            start, width = t, np.sqrt(np.diag(posterior(features, precisions, [], [])[1]))
        actives.append(active)
        widths.append(width)
    return np.array(actives), np.array(widths)
