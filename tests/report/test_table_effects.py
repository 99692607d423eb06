import json

import numpy as np
import pandas as pd
import pytest
from sample_models import table
from sklearn.metrics import roc_auc_score

import fastlr
from fastlr.cli import main

ROWS, CLICKS = table(400)
FRAME = pd.DataFrame(ROWS).replace({"city": {"Oslo": "<b>Oslo"}}).rename(columns={"age": "<i>age"})


@pytest.fixture(scope="module")
def model():
    return fastlr.TableClassifier().fit(FRAME, CLICKS)


def test_the_report_draws_effects_and_shades_words_and_eval_scores_groups(model, tmp_path, capsys):
    model.save(saved := tmp_path / "m.fastlr")
    FRAME.assign(label=CLICKS).to_csv(rows := tmp_path / "rows.csv", index=False)
    options = ["--group", "city", "--json", "--report", tmp_path / "r.html"]
    assert main(list(map(str, ["eval", saved, rows, *options]))) == 0
    html = (tmp_path / "r.html").read_text("utf-8")
    assert "<figcaption>&lt;i&gt;age</figcaption>" in html and "&lt;b&gt;Oslo</text>" in html
    assert "<i>" not in html and "nan" not in html and html.count('<p dir="auto"><span') > 5

    scores, results = model.decision_function(FRAME), json.loads(capsys.readouterr().out)
    aucs = [roc_auc_score(CLICKS[at], scores[at]) for at in FRAME.groupby("city").indices.values()]
    assert (results["group_auc"], results["groups"]) == (pytest.approx(np.mean(aucs)), 2)


def test_the_plot_draws_the_effects_table(model):
    plot = pytest.importorskip("fastlr.plot")
    axes = {ax.get_title(): ax for ax in plot.effects(model)}
    assert len(axes) == 3 and len(axes["city"].get_yticklabels()) == 2
    effect = model.effect("<i>age").to_pandas().dropna()
    assert np.array_equal(axes["<i>age"].lines[-1].get_xydata(), effect)
    crossed = fastlr.TableClassifier(C=1, cross=[("city", "<i>age")]).fit(FRAME, CLICKS)
    (ax,) = plot.effects(crossed, [("city", "<i>age")])
    assert ax.get_xticklabels()[0].get_text() == "<b>Oslo"
    plot.plt.close("all")
