import numpy as np
import pytest

from sdcportal.engine.fitting.cross_products import cross_products, gram
from sdcportal.engine.fitting.lanes import padded
from sdcportal.engine.fitting.staircase import Staircase


@pytest.mark.parametrize(("records", "depth", "width"), [(1, 1, 1), (7, 3, 17), (49, 40, 5), (1031, 70, 50)])
def test_products_with_a_staircase_are_numpys(records, depth, width):
    rng = np.random.default_rng(records)
    matters = np.arange(depth)[:, None] < rng.integers(depth + 1, size=width)
    matrix, x, y = (
        padded(each)
        for each in (rng.normal(size=matters.shape) * matters, *(rng.normal(size=(records, n)) for n in matters.shape))
    )
    stairs, x, y = Staircase(matrix != 0), x[:records], y[:records]
    assert stairs.product(x, matrix) == pytest.approx(x @ matrix, abs=1e-4)
    assert stairs.cross_product(x, y)[matrix != 0] == pytest.approx((x.T @ y)[matrix != 0], abs=1e-3)


@pytest.mark.parametrize(("records", "columns"), [(1, 1), (15, 2), (1024, 7), (2500, 13)])
def test_cross_products_are_numpys(records, columns):
    rng = np.random.default_rng(records)
    x, y, weights = rng.normal(size=(columns, records)), rng.normal(size=(9, records)), rng.random(records)
    assert gram(x, weights) == pytest.approx(x * weights @ x.T, abs=1e-3)
    needed = rng.integers(10, size=columns)
    filled = np.arange(9) < needed[:, None]
    assert cross_products(x, y, weights, needed)[filled] == pytest.approx((x * weights @ y.T)[filled], abs=1e-3)
