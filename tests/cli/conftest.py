import csv
import io
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from fastlr.cli import main

REVIEWS = Path(__file__).parents[2] / "examples" / "reviews.csv"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def summary(self):
        return dict(line.split(None, 1) for line in self.out.splitlines())


@pytest.fixture
def run(capsys):
    """Runs a command, given as a string of words and then any arguments that hold spaces."""

    def run(command, *more, status=0):
        try:
            found = main([*command.split(), *more])
        except SystemExit as exit:
            found = exit.code
        result = Result(found, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


def orders():
    random = np.random.default_rng(0)
    price, city = random.normal(50, 15, 400).round(2), random.choice(["北京", "Köln", "Lima"], 400)
    odds = (50 - price) / 8 + 2 * (city == "Lima") - 1 + random.logistic(size=400)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 60, 400), "D")
    columns = {"id": [f"{row:04}" for row in range(400)], "day": day, "city": city, "price": price}
    return pd.DataFrame(columns | {"shop": random.integers(1, 5, 400), "label": (odds > 0) * 1})


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A file of each input, and its model."""
    folder = tmp_path_factory.mktemp("samples")
    shutil.copy(REVIEWS, folder)
    frame = orders()
    frame.to_csv(folder / "orders.csv", index=False)
    lines = [
        f"{'+1' if row.label else '-1'} 1:{row.price} {row.shop + 1}:1\n"
        for row in frame.itertuples()
    ]
    (folder / "matrix").write_text("".join(lines))
    tags = ["cheap", "far", "small"]
    truth = np.column_stack([frame.price < 45, frame.city == "Lima", frame.shop == 1])
    lines = [
        " ".join([*(f"__label__{tag}" for tag in np.extract(has, tags)), "__label__any"])
        + f" {row.city} shop{row.shop} price{row.price // 5:.0f}\n"
        for has, row in zip(truth, frame.itertuples(), strict=True)
    ]
    (folder / "tags.txt").write_text("".join(lines), "utf-8")
    options = {"reviews.csv": [], "orders.csv": ["--drop", "id"], "matrix": [], "tags.txt": []}
    for name, more in options.items():
        data = folder / name
        assert main(["train", str(data), "-o", str(data.with_suffix(".fastlr")), *more]) == 0
    return folder


@pytest.fixture(autouse=True)
def folder(samples, tmp_path, monkeypatch, capsys):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    capsys.readouterr()
