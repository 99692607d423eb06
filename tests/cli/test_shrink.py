import os

import fastlr


def test_it_says_how_far_the_predictions_moved(run):
    summary = run("shrink reviews.fastlr --size 3K -o small.fastlr --data reviews.csv").summary
    assert summary["bytes"].endswith(f" to {os.path.getsize('small.fastlr'):,}")
    assert os.path.getsize("small.fastlr") <= 3072
    texts = fastlr.read("reviews.csv")["review"]
    old, new = fastlr.load("reviews.fastlr"), fastlr.load("small.fastlr")
    assert summary["answers"].startswith(f"{(old.predict(texts) != new.predict(texts)).sum()} of")
    most = abs(old.predict_proba(texts) - new.predict_proba(texts)).max()
    assert summary["probabilities"].endswith(f"at most by {most:.2g}")
    assert len(run("predict small.fastlr reviews.csv").rows) == len(texts)


def test_other_models_shrink_and_inputs_are_kept(run):
    for model, data in ("orders", "orders.csv"), ("matrix", "matrix"), ("tags", "tags.txt"):
        found = run(f"shrink {model}.fastlr --size 1M -o small.fastlr --data {data}").summary
        assert found["answers"].startswith("0 of 400")
    assert "also an input" in run("shrink tags.fastlr --size 1M -o tags.fastlr", status=1).err
    assert "--size is too small" in run("shrink orders.fastlr --size 1K -o new", status=1).err
    assert not os.path.exists("new")
