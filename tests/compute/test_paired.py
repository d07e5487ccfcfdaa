import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from auditor.compute.paired import difference, with_guessed


@pytest.mark.parametrize("size", [1, 8])
def test_the_interval_is_that_of_statsmodels(size):
    rng, groups = np.random.default_rng(0), np.arange(1600) // size
    old, new = (rng.random(1600) < rng.uniform(0.5, 1, 1600)[groups] for _ in range(2))
    fitted = sm.OLS(1.0 * new - old, np.ones(1600)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    found = difference(old, new, groups)
    assert (found.low, found.high) == pytest.approx(fitted.conf_int()[0], abs=1e-4)
    assert found.change == pytest.approx(new.mean() - old.mean())


def test_without_groups_the_test_is_mcnemars_exact_one():
    old, new = np.arange(100) >= 3, np.arange(100) < 88
    expected = stats.binomtest(12, 15, alternative="greater").pvalue
    assert difference(old, new, np.arange(100)).p_worse == pytest.approx(expected)


def test_a_few_images_that_agree_claim_no_certainty():
    found = difference(np.ones(10, bool), np.ones(10, bool), np.arange(10))
    assert found.low < -0.2 and found.high > 0.2


def test_guessed_groups_do_not_chain_everything_into_a_tie():
    rows = np.arange(100)
    assert len(set(with_guessed(rows, rows // 4 * 4, rows))) == 25
    assert len(set(with_guessed(rows, rows // 50 * 50, rows))) == 100
