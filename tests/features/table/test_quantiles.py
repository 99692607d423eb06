import numpy as np

from fastlr.features.table import TableOptions
from fastlr.features.table.quantiles import NumberSummary


def test_one_of_many_columns_keeps_few_values_and_still_knows_its_quantiles():
    numbers = np.random.default_rng(0).lognormal(size=(400, 256))
    summary = NumberSummary("x", {}, TableOptions(), n_columns=5000)
    for batch in numbers:
        summary.add_numbers(batch, None)
        assert len(summary.values) < 800
    shares = np.searchsorted(np.sort(numbers, axis=None), summary.values) / numbers.size
    assert abs(np.cumsum(summary.counts) / numbers.size - shares).max() < 0.01
