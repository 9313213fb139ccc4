import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

from chainfield.optimize import Settings, minimize


@pytest.mark.parametrize(("c1", "c2"), [(0, 0.5), (8, 0.5), (8, 0)])
def test_finds_the_elastic_net_solution(c1, c2):
    rng = np.random.default_rng(0)
    inputs, outputs = rng.normal(size=(60, 25)) * rng.uniform(0.3, 3, 25), rng.normal(size=60)

    def squared_error(point, gradient):
        errors = inputs @ point - outputs
        gradient[:] = inputs.T @ errors
        return errors @ errors / 2

    settings = Settings(c1, c2, epsilon=1e-9, delta=0)
    found = minimize(squared_error, np.ones(25), settings, curvatures=rng.uniform(1, 9, 25), noise=1e-10)
    if c1:
        oracle = ElasticNet((c1 + 2 * c2) / 60, l1_ratio=c1 / (c1 + 2 * c2), fit_intercept=False, tol=1e-14)
        expected = oracle.fit(inputs, outputs).coef_
    else:
        expected = np.linalg.solve(inputs.T @ inputs + 2 * c2 * np.eye(25), inputs.T @ outputs)
    assert found.reason == "converged"
    assert_allclose(found.point, expected, atol=1e-6)
    assert np.array_equal(found.point == 0, expected == 0)
    assert np.all(np.diff([iteration.objective for iteration in found.iterations]) <= 0)


def bowl(point, gradient):
    gradient[:] = np.arange(1, len(point) + 1) * (point - 1)
    return gradient @ (point - 1) / 2


def test_threads_share_long_vectors():
    found = minimize(bowl, np.zeros(70_000), Settings(c2=5e4, delta=0), threads=3, noise=1e-3)
    assert_allclose(found.point, np.arange(1, 70_001) / (np.arange(1, 70_001) + 1e5), atol=1e-6)


def test_says_why_it_stopped():
    def wrong_gradient(point, gradient):
        value = bowl(point, gradient)
        gradient *= -1
        return value

    assert minimize(wrong_gradient, np.zeros(9), Settings()).reason == "line search failed"
    limited = minimize(bowl, np.zeros(9), Settings(max_iterations=2))
    assert (limited.reason, limited.iterations[-1].number) == ("max_iterations", 2)
    assert minimize(bowl, np.zeros(9), Settings(), observe=lambda *_: True).reason == "stopped"
