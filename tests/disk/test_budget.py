import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlr
from fastlr.cli import main
from fastlr.disk import budget, needs
from fastlr.readers import Source


@pytest.mark.parametrize(
    ("size", "count"), [("4G", 2**32), ("1.5 gb", 3 * 2**29), ("500MiB", 500 * 2**20), (1e9, 10**9)]
)
def test_sizes(size, count):
    assert budget.parse_size(size) == count


@pytest.mark.parametrize("size", ["4", "", "-1G", "0G", "lots", None])
def test_a_size_needs_a_unit(size):
    with pytest.raises(ValueError, match="such as 4G"):
        budget.parse_size(size)


@pytest.mark.parametrize(
    ("line", "mount", "limit", "use"),
    [
        ("0::", "", "memory.max", "anon"),
        ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_container_s_limit_may_be_on_a_group_above(tmp_path, line, mount, limit, use):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"1:cpu:/\n{line}/pod/job\n")
    for group, most in (("pod", "1000"), ("pod/job", "max")):
        folder = tmp_path / "sys/fs/cgroup" / mount / group
        folder.mkdir(parents=True)
        (folder / limit).write_text(f"{most}\n")
        (folder / "memory.stat").write_text(f"file 600\n{use} 300\n")
    assert budget.container_rooms(tmp_path) == [700]


def test_too_many_coefficients_are_refused_before_packing(tmp_path):
    (tmp_path / "wide.svm").write_text("1 200000000:1\n0 1:1\n")
    with pytest.raises(ValueError, match="200,000,000 features .* more than memory="):
        fastlr.fit_files(fastlr.LogisticRegression(), "wide.svm", memory="1G")


def test_a_growing_vocabulary_is_stopped(monkeypatch):
    sizes = iter(range(0, 2**32, 2**25))
    monkeypatch.setattr(budget, "resident", lambda: next(sizes))
    batches = budget.Budget(2, 2**28).watched(range(100), before=0, n_columns=3, least=0)
    with pytest.raises(ValueError, match="too many distinct words .* n_features="):
        list(batches)
    assert next(sizes) < 2**29


def test_many_columns_are_named_as_the_cause(monkeypatch, tmp_path):
    sizes = iter(range(0, 2**32, 2**25))
    monkeypatch.setattr(budget, "resident", lambda: next(sizes))
    with pytest.raises(ValueError, match="reading 5,000 columns side by side"):
        list(budget.Budget(2, 2**28).watched(range(100), before=0, n_columns=5000, least=0))

    pq.write_table(
        pa.table({name: np.arange(9000.0) for name in "abc"}), tmp_path / "a", compression=None
    )
    least = Source(tmp_path / "a").least_bytes(["a", "b"])
    assert least == pytest.approx(2 * 2 * 8 * 9000, rel=0.01)
    with pytest.raises(ValueError, match="reading 2 columns"):  # before any is read
        next(budget.Budget(0, least).watched([], before=0, n_columns=2, least=least))


def test_a_budget_below_the_least_warns():
    with pytest.warns(UserWarning, match="less than Python"):
        assert budget.Budget.of(2**20, 1).room == budget.LEAST_ROOM


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_unused_columns_do_not_count_towards_a_refusal(name, monkeypatch, capsys):
    frame = pd.DataFrame({"x": np.arange(2000), "notes": "so on " * 200, "label": [0, 1] * 1000})
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_parquet(name)
    monkeypatch.setattr(needs, "available", lambda: 2**20)
    assert main(["train", name, "-o", "m.fastlr"]) == 1
    assert "train from disk with --memory" in capsys.readouterr().err
    assert main(["train", name, "-o", "m.fastlr", "--drop", "notes"]) == 0
