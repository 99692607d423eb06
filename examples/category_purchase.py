"""From 30 days of browsing and buying, predict each user's purchases in the next 2 days.

One fit trains a model for each of 18 categories. The event log is synthetic.

    pip install polars
    python examples/category_purchase.py --users 200000 --output purchases.fastlr
"""

import argparse
from datetime import date, timedelta
from time import perf_counter

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import fastlr

CATEGORIES = [
    *("takeaway", "restaurant", "coffee", "groceries", "cinema", "hotel"),
    *("taxi", "beauty", "karaoke", "fitness", "flowers", "pharmacy"),
    *("tickets", "trains", "massage", "pets", "children", "wedding"),
]
HISTORY, RECENT, HORIZON = timedelta(30), timedelta(3), timedelta(2)
FIRST_DAY = date(2025, 3, 1)
# The model is tested a week after it was trained, by when its training labels were all known.
TRAINED_ON, TESTED_ON = FIRST_DAY + HISTORY, FIRST_DAY + HISTORY + timedelta(7)


def simulate(n_users, seed=0):
    """The users, and their events. Each has lasting tastes, and cravings that fade in days."""
    random = np.random.default_rng(seed)
    shape = n_users, len(CATEGORIES)
    city = random.integers(20, size=n_users)
    taste = (
        np.log(np.geomspace(0.03, 0.002, shape[1])) + random.normal(0, 0.4, (20, shape[1]))[city]
    )
    taste += random.normal(0, 0.5, (n_users, 1)) + random.normal(0, 1.3, shape)
    craving, events = random.normal(0, 0.9, shape), []
    for day in pl.date_range(FIRST_DAY, TESTED_ON + HORIZON, closed="left", eager=True):
        craving = 0.9 * craving + random.normal(0, 0.4, shape)
        interest = np.exp(taste + craving)
        for action, rate in ("view", 2 * interest), ("buy", 0.4 * interest):
            user, category = np.nonzero(random.random(shape) < rate / (1 + rate))
            happened = pl.DataFrame({"user": user, "category": pl.Series(CATEGORIES)[category]})
            events.append(happened.with_columns(day=day, action=pl.lit(action)))
    users = pl.DataFrame({"user": np.arange(n_users), "city": [f"city {k}" for k in city]})
    return users, pl.concat(events)


def counts(users, events, start, stop, action, prefix=""):
    """By user and category, the days with `action` from `start` until just before `stop`."""
    chosen = events.filter(pl.col("day").is_between(start, stop, closed="left"), action=action)
    totals = chosen.group_by("user").agg(
        (pl.col("category") == name).sum().alias(prefix + name) for name in CATEGORIES
    )
    joined = users.select("user").join(totals, "user", "left", maintain_order="left")
    return joined.drop("user").fill_null(0)


def features(users, events, today):
    """What is known on the morning of `today`."""
    return users.select("city").with_columns(
        *counts(users, events, today - HISTORY, today, "buy", "bought "),
        *counts(users, events, today - HISTORY, today, "view", "viewed "),
        *counts(users, events, today - RECENT, today, "view", "just viewed "),
    )


def labels(users, events, today):
    """Whether each user buys from each category on `today` or the day after."""
    return counts(users, events, today, today + HORIZON, "buy") > 0


def report(model, known, bought):
    """For each category, how well it ranks users, and whether its probabilities come true."""
    rows = []
    for name, chances in zip(model.classes_, model.predict_proba(known).T, strict=True):
        truth, top = bought[name].to_numpy(), chances >= np.quantile(chances, 0.9)
        rates = chances.mean(), truth.mean(), chances[top].mean(), truth[top].mean()
        rows.append((str(name), roc_auc_score(truth, chances), *rates))
    header = "category", "AUC", "predicted", "observed", "top tenth predicted", "top tenth observed"
    return pl.DataFrame(rows, header, orient="row")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--users", type=int, default=20_000, help="default: %(default)s")
    parser.add_argument("--output", default="category_purchase.fastlr", help="default: %(default)s")
    options = parser.parse_args(arguments)
    if options.users < 2000:
        parser.error("--users must be at least 2000, or the rarest category has too few buyers")

    users, events = simulate(options.users)
    print(f"{len(events):,} synthetic events by {len(users):,} users")
    known, bought = features(users, events, TRAINED_ON), labels(users, events, TRAINED_ON)
    model = fastlr.TableClassifier()
    started = perf_counter()
    model.fit(known, bought)
    print(f"Trained {len(model.classes_)} categories in {perf_counter() - started:.1f} s")

    known, bought = features(users, events, TESTED_ON), labels(users, events, TESTED_ON)
    print(f"\nThe {HORIZON.days} days from {TESTED_ON}, a week later:")
    with pl.Config(
        tbl_rows=-1,
        float_precision=3,
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(report(model, known, bought))

    model.save(options.output)
    served = fastlr.load(options.output)
    print(f"\nSaved {options.output}. User 0's likeliest categories:")
    (names,), (chances,) = served.predict_top(known.row(0, named=True), 5)
    for name, chance in zip(names, chances, strict=True):
        print(f"  {name:12}{chance:6.1%}")


if __name__ == "__main__":
    main()
