import numpy as np
import pytest
from sklearn import metrics

from fastlr.features.identity import Identity
from fastlr.labels.task import Task
from fastlr.metrics.evaluation import Evaluation
from fastlr.predictor import Predictor

ROWS = 3000


def evaluated(kind, weights=None):
    """The results of three batches, the 0/1 truth and the probabilities. Some scores tie."""
    random = np.random.default_rng(0)
    lanes = 1 if kind == "binary" else 4
    predictor = Predictor(
        np.zeros((2, lanes)), Task.of_kind(np.arange(max(lanes, 2)), kind), Identity(1)
    )
    logits = random.normal(-0.5, 2, (ROWS, lanes)).round(1)
    scores = predictor.probabilities(logits)
    if kind == "labels":
        truth = random.random(scores.shape) < scores
    else:
        truth = np.array([random.multinomial(1, row) for row in scores]) > 0
    targets = truth.argmax(axis=1) if kind == "softmax" else truth[:, -lanes:].astype(np.uint8)
    evaluation = Evaluation(predictor)
    for rows in np.split(np.arange(ROWS), [7, 2000]):
        evaluation.add(logits[rows], targets[rows], None if weights is None else weights[rows])
    return evaluation.results(), truth, scores


@pytest.mark.parametrize("weights", [None, np.arange(ROWS) % 4 / 3], ids=["plain", "weighted"])
@pytest.mark.parametrize("kind", ["binary", "softmax", "ovr", "labels"])
def test_scores_equal_scikit_learns(kind, weights):
    results, truth, scores = evaluated(kind, weights)
    weighted = {"sample_weight": weights}
    if kind == "labels":
        y, chosen = truth, scores > 0.5
        loss = np.mean(
            [metrics.log_loss(*pair, **weighted) for pair in zip(y.T, scores.T, strict=True)]
        )
        assert results["micro_f1"] == pytest.approx(
            metrics.f1_score(y, chosen, average="micro", **weighted)
        )
        first = np.average(truth[np.arange(ROWS), scores.argmax(axis=1)], weights=weights)
        assert results["precision_at_1"] == pytest.approx(first)
    else:
        y, chosen = truth.argmax(axis=1), scores.argmax(axis=1)
        loss = metrics.log_loss(y, scores, **weighted)
        matrix = metrics.confusion_matrix(y, chosen, **weighted)
        np.testing.assert_allclose(results["confusion_matrix"], matrix)
    assert results["log_loss"] == pytest.approx(loss)
    assert results["accuracy"] == pytest.approx(metrics.accuracy_score(y, chosen, **weighted))

    names = "precision", "recall", "f1", "support"
    expected = dict(
        zip(names, metrics.precision_recall_fscore_support(y, chosen, **weighted), strict=True)
    )
    expected["auc"] = metrics.roc_auc_score(truth, scores, average=None, **weighted)
    expected["pr_auc"] = metrics.average_precision_score(truth, scores, average=None, **weighted)
    for name, values in expected.items():
        np.testing.assert_allclose([row[name] for row in results["classes"]], values)
        if name != "support":
            assert results[name] == pytest.approx(values[1] if kind == "binary" else values.mean())


def test_lift_and_rates():
    evaluation = Evaluation(Predictor(np.zeros((2, 1)), Task(np.arange(2)), Identity(1)))
    truth = np.isin(np.arange(20), [0, 5, 6, 7])  # one of the first two, and a fifth of all
    scores = np.linspace(0.9, 0.1, 20)
    evaluation.add(np.log(scores / (1 - scores))[:, None], truth[:, None].astype(np.uint8), None)
    results = evaluation.results()
    found = [results[key] for key in ("lift", "predicted_rate", "actual_rate")]
    assert found == pytest.approx([2.5, 0.5, 0.2])


@pytest.mark.parametrize("kind", ["binary", "softmax"])
def test_the_grid_that_bounds_memory_keeps_the_scores(kind, monkeypatch):
    exact = evaluated(kind)[0]
    monkeypatch.setattr("fastlr.metrics.rankings.EXACT_CELLS", 100)
    rounded = evaluated(kind)[0]
    assert exact["exact"] and not rounded["exact"]
    for name in ("auc", "pr_auc", "lift"):
        assert rounded[name] == pytest.approx(exact[name], abs=1e-4)
