import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield lambda name: SimpleNamespace(**runpy.run_path(str(EXAMPLES / name)))
    plt.close("all")


def test_sentiment(run):
    example = run("sentiment.py")
    assert example.model.predict(example.texts).tolist() == ["positive", "negative"] * 2


def test_clicks(run):
    example = run("clicks.py")
    assert example.auc > example.best_auc - 0.02
    assert example.predicted.mean() == pytest.approx(example.actual.mean(), rel=0.1)


def test_ring(run):
    accuracies = run("ring.py").accuracies
    assert accuracies[1] < 0.7 and accuracies[2] > 0.97
    assert Path("ring.png").read_bytes().startswith(b"\x89PNG")
