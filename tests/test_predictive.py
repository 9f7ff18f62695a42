"""The mixture and the metrics, against closed forms, quadrature and SciPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from uci_dropout.distributions import metrics
from uci_dropout.distributions.mixture import Mixture, from_samples


def crps_by_quadrature(cdf, y, low, high):
    below, above = np.linspace(low, y, 4001), np.linspace(y, high, 4001)
    return integrate.simpson(cdf(below) ** 2, x=below) + integrate.simpson(
        (1 - cdf(above)) ** 2, x=above
    )


@given(
    st.integers(0, 10**6),
    st.integers(1, 70),
    st.booleans(),
    st.sampled_from([np.asarray, torch.tensor]),
)
def test_a_small_mixture_is_exact(seed, count, weighted, as_array):
    random = np.random.default_rng(seed)
    means, scales = random.normal(0, 3, (2, count)), random.uniform(0.2, 2, (2, count))
    weights = random.dirichlet(np.ones(count), 2) if weighted else np.full((2, count), 1 / count)
    mixture = Mixture(
        as_array(means), as_array(scales), as_array(weights) if weighted else None, 100.0, 2.0
    )
    y, levels = random.normal(100, 6, 2), [1e-4, 0.05, 0.5, 0.975]
    for row in range(2):
        parts = stats.norm(100 + 2 * means[row], 2 * scales[row])

        def cdf(at, parts=parts, row=row):
            return parts.cdf(np.asarray(at)[..., None]) @ weights[row]

        mean = parts.mean() @ weights[row]
        assert mixture.mean()[row] == pytest.approx(mean)
        assert mixture.noise_std()[row] ** 2 == pytest.approx(parts.var() @ weights[row])
        assert mixture.std()[row] ** 2 == pytest.approx(
            (parts.var() + (parts.mean() - mean) ** 2) @ weights[row]
        )
        assert mixture.log_density(y)[row] == pytest.approx(
            special.logsumexp(parts.logpdf(y[row]), b=weights[row])
        )
        assert mixture.cdf(y)[row] == pytest.approx(cdf(y[row]))
        np.testing.assert_allclose(cdf(mixture.quantiles(levels)[row]), levels, rtol=1e-6)
        assert mixture.crps(y)[row] == pytest.approx(
            crps_by_quadrature(cdf, y[row], 30, 170), rel=1e-5
        )


@pytest.mark.parametrize("as_array", [np.asarray, torch.tensor])
@pytest.mark.parametrize("scale", [1.0, 0.1])
def test_condensing_many_passes_loses_little(scale, as_array):
    """Like dropout's passes: most agree, and a few that lost a feature lie far off."""
    random = np.random.default_rng(0)
    means = (random.normal(0, 0.2, 10_000) + 3 * (random.random(10_000) < 0.04)).astype(np.float32)
    y = np.array([-0.5, 0.1, 2.9, 40.0])
    mixture = Mixture(as_array(np.tile(means, (4, 1))), as_array(np.float32([[scale]])))

    def cdf(at):
        return special.ndtr((np.asarray(at)[..., None] - means) / scale).mean(-1)

    exact = special.logsumexp(stats.norm.logpdf(y[:, None], means, scale), axis=1, b=1e-4)
    np.testing.assert_allclose(mixture.log_density(y), exact, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(mixture.cdf(y), cdf(y), atol=2e-3)
    np.testing.assert_allclose(cdf(mixture.quantiles(metrics.LEVELS)[0]), metrics.LEVELS, atol=2e-3)
    assert mixture.crps(y)[1] == pytest.approx(crps_by_quadrature(cdf, y[1], -7, 10), rel=2e-3)


def test_samples_follow_the_mixture():
    mixture = Mixture(
        np.array([[0.0, 5.0]]), np.array([[1.0, 0.5]]), np.array([[0.8, 0.2]]), 10.0, 3.0
    )
    (draws,) = mixture.sample(5000, np.random.default_rng(0))
    assert (
        stats.kstest(
            draws, lambda y: 0.8 * stats.norm.cdf(y, 10, 3) + 0.2 * stats.norm.cdf(y, 25, 1.5)
        ).pvalue
        > 1e-4
    )


def test_metrics_of_gaussian_predictions():
    random = np.random.default_rng(0)
    mean, scale = random.normal(size=4000), random.uniform(0.5, 2, 4000)
    y = random.normal(mean, 1.5 * scale)
    found = metrics.scores(
        metrics.describe_rows(from_samples(mean[:, None], scale[:, None]), y, random)
    )
    z, levels = (y - mean) / scale, np.arange(1, 100) / 100
    assert found["rmse"] == pytest.approx(root_mean_squared_error(y, mean))
    assert found["mae"] == pytest.approx(mean_absolute_error(y, mean))
    assert found["ll"] == pytest.approx(stats.norm.logpdf(y, mean, scale).mean())
    assert found["crps"] == pytest.approx(
        np.mean(scale * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5))
    )
    for percent in (50, 90, 95):
        half = stats.norm.ppf(0.5 + percent / 200)
        assert found[f"coverage{percent}"] == np.mean(np.abs(z) <= half)
        assert found[f"width{percent}"] == pytest.approx(2 * half * scale.mean())
    observed = stats.ecdf(z).cdf.evaluate(stats.norm.ppf(levels))
    assert found["calibration"] == pytest.approx(np.abs(observed - levels).mean())
    assert found["calibration"] == pytest.approx(
        np.abs(stats.norm.cdf(stats.norm.ppf(levels) / 1.5) - levels).mean(), abs=0.01
    )


def test_the_standard_error_is_the_references():
    assert metrics.mean_and_error([1, 2, 3, 6]) == pytest.approx((3, 3.5**0.5 / 2))


@pytest.mark.parametrize("as_array", [np.asarray, torch.tensor])
@pytest.mark.parametrize("count", [130, 200, 1000])
@pytest.mark.parametrize("weighted", [False, True])
def test_crps_of_many_components_with_scales_of_their_own(count, weighted, as_array):
    random = np.random.default_rng(count)
    means = random.normal(0, 0.5, count) + 4 * (random.random(count) < 0.05)
    scales = random.uniform(0.1, 1, count)
    weights = random.dirichlet(np.ones(count)) if weighted else np.full(count, 1 / count)
    parts = means[None], scales[None], *[weights[None]] * weighted

    def cdf(at):
        return special.ndtr((np.asarray(at)[..., None] - means) / scales) @ weights

    (found,) = Mixture(*map(as_array, parts)).crps(np.array([0.3]))
    exact = crps_by_quadrature(cdf, 0.3, -8, 12)
    assert found == pytest.approx(exact, rel=1e-5 if weighted else 2e-3)


@given(st.integers(0, 10**6))
def test_quantiles_of_narrow_and_distant_components(seed):
    random = np.random.default_rng(seed)
    means, scales = random.standard_cauchy((30, 9)), 10 ** random.uniform(-5, 1, (30, 9))
    mixture = Mixture(means, scales, random.dirichlet(np.full(9, 0.3), 30))
    levels = [1e-6, 0.05, 0.5, 0.999]
    for level, found in zip(levels, mixture.quantiles(levels).T, strict=True):
        np.testing.assert_allclose(mixture.cdf(found), level, rtol=1e-6)


@pytest.mark.parametrize("count", [130, 200, 600])
def test_far_samples_do_not_flatter_crps(count):
    random = np.random.default_rng(0)
    means = random.normal(size=count) + 1000 * (np.arange(count) < 2)
    scales = random.uniform(0.1, 1, count)
    error = stats.foldnorm.mean(np.abs(means) / scales, scale=scales).mean()
    joint = np.hypot.outer(scales, scales)
    apart = stats.foldnorm.mean(np.abs(means[:, None] - means) / joint, scale=joint).mean()
    (found,) = Mixture(means[None], scales[None]).crps(np.zeros(1))
    assert found == pytest.approx(error - apart / 2, rel=2e-3)


def test_each_row_is_sampled_from_its_own_components():
    means = 100.0 * np.arange(500)[:, None] + [0, 10]
    weights = np.tile([[1.0, 0.0], [0.0, 1.0]], (250, 1))
    draws = Mixture(means, np.array([[1e-3]]), weights).sample(20, np.random.default_rng(0))
    assert np.abs(draws - (means * weights).sum(1)[:, None]).max() < 0.01
