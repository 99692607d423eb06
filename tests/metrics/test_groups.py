import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from fastlr.labels.task import Task
from fastlr.metrics.groups import GroupAuc


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_is_the_mean_of_the_groups_own_aucs(n_classes):
    random = np.random.default_rng(0)
    groups, y, weights = (
        random.integers(60, size=300),
        random.integers(n_classes, size=300),
        random.random(300),
    )
    task, targets = Task.find(y)
    logits = random.integers(3, size=(300, task.n_lanes)).astype(float)  # with many ties
    within = GroupAuc(task)
    for rows in slice(100), slice(100, None):
        within.add(
            [g or None for g in groups[rows].tolist()], logits[rows], targets[rows], weights[rows]
        )

    scores, means = task.log_probabilities(logits), []
    for k in range(n_classes == 2, n_classes):
        mixed = [r for r in (groups == g for g in range(1, 60)) if len(set(y[r] == k)) == 2]
        means.append(
            np.mean(
                [roc_auc_score(y[r] == k, scores[r, k], sample_weight=weights[r]) for r in mixed]
            )
        )
    assert within.results()["group_auc"] == pytest.approx(np.mean(means))
