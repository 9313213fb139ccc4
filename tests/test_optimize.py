import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

from chainfield.errors import ChainfieldError
from chainfield.optimize import Settings, minimize
from chainfield.optimize.linesearch import WOLFE_SEARCHES


@pytest.mark.parametrize("linesearch", [None, *WOLFE_SEARCHES])
@pytest.mark.parametrize(("c1", "c2"), [(0, 0.5), (8, 0.5), (8, 0)])
def test_finds_the_elastic_net_solution(c1, c2, linesearch):
    rng = np.random.default_rng(0)
    inputs, outputs = rng.normal(size=(60, 25)) * rng.uniform(0.3, 3, 25), rng.normal(size=60)

    def squared_error(point, gradient):
        errors = inputs @ point - outputs
        gradient[:] = inputs.T @ errors
        return errors @ errors / 2

    settings = Settings(c1, c2, epsilon=1e-9, delta=0, linesearch=linesearch)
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


@pytest.mark.parametrize("linesearch", WOLFE_SEARCHES)
@pytest.mark.parametrize("scale", [1e-3, 0.52, 1, 300])
def test_every_step_meets_the_wolfe_conditions(linesearch, scale):
    def valley(point, gradient):
        x, y = point / scale
        gradient[:] = np.array([2 * (x - 1) - 40 * x * (y - x * x), 20 * (y - x * x)]) / scale
        return (x - 1) ** 2 + 10 * (y - x * x) ** 2

    c2, points = 0.01 / scale**2, [np.array([-1.2, 1]) * scale]
    settings = Settings(c2=c2, max_iterations=12, linesearch=linesearch)
    minimize(valley, points[0], settings, observe=lambda _, point: points.append(point.copy()))
    assert len(points) == 13
    points, gradients = np.array(points), np.empty((13, 2))
    values = np.array(list(map(valley, points, gradients))) + c2 * (points**2).sum(axis=1)
    gradients, steps = gradients + 2 * c2 * points, np.diff(points, axis=0)
    before, after = (gradients[:-1] * steps).sum(axis=1), (gradients[1:] * steps).sum(axis=1)
    assert np.all(np.diff(values) <= 1e-4 * before) and np.all(after >= 0.9 * before)
    assert linesearch == "Backtracking" or np.all(after <= -0.9 * before)


@pytest.mark.parametrize(
    ("linesearch", "point"), [("Backtracking", 1), ("StrongBacktracking", 0.5), ("MoreThuente", 0.51)]
)
def test_the_searches_differ_on_a_step_that_overshoots(linesearch, point):
    def parabola(point, gradient):
        gradient[:] = point - 0.51
        return gradient[0] ** 2 / 2

    found = minimize(parabola, np.zeros(1), Settings(c2=0, max_iterations=1, linesearch=linesearch))
    assert found.point[0] == pytest.approx(point, abs=1e-3)


def test_refuses_an_unknown_search():
    with pytest.raises(ChainfieldError, match="MoreThuente"):
        Settings(linesearch="exact")


@pytest.mark.parametrize("linesearch", [None, "MoreThuente"])
def test_no_trial_is_wild_where_the_loss_starts_flat(linesearch):
    tried = []

    def logistic(point, gradient):
        tried.append(abs(point[0]))
        gradient[:] = 1 / (1 + np.exp(12 - point)) - 0.5
        return np.logaddexp(0, point[0] - 12) - point[0] / 2

    found = minimize(logistic, np.zeros(1), Settings(c2=0, linesearch=linesearch))
    assert found.point[0] == pytest.approx(12, abs=1e-3) and max(tried) < 50
