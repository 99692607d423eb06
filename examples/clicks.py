"""Click prediction on a synthetic log: learn from three weeks, and score the fourth."""

import numpy as np
import pyarrow as pa
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit

import fastlr

ROWS = 40_000
random = np.random.default_rng(0)
minutes = np.sort(random.integers(0, 28 * 24 * 60, ROWS))
ad = random.integers(0, 40, ROWS)
city = random.choice(["北京", "上海", "成都"], ROWS)
category = random.choice(["hotpot", "coffee", "cinema"], ROWS)
price = random.lognormal(3.5, 0.6, ROWS).round(2)

# What the model has to find: each ad's appeal, a taste for mid prices, evenings, and a local dish.
true_rate = expit(
    -2.8
    + random.normal(0, 0.5, 40)[ad]
    - np.log(price / 30) ** 2
    + 0.7 * (minutes // 60 % 24 >= 18)
    + 1.5 * ((city == "成都") & (category == "hotpot"))
)
clicked = random.random(ROWS) < true_rate
time = np.datetime64("2025-03-03", "s") + 60 * minutes
log = pa.table({"time": time, "ad": ad, "city": city, "category": category, "price": price})

cut = np.searchsorted(minutes, 21 * 24 * 60)
model = fastlr.TableClassifier(
    categorical=["ad"], cross=[("city", "category")], cv=TimeSeriesSplit(3)
).fit(log[:cut], clicked[:cut])
print(model.roles_)

predicted, actual = model.predict_proba(log[cut:])[:, 1], clicked[cut:]
auc, best_auc = roc_auc_score(actual, predicted), roc_auc_score(actual, true_rate[cut:])
print(f"\nAUC {auc:.3f}, where the true rates score {best_auc:.3f}")
print(f"click rate: {predicted.mean():.2%} predicted, {actual.mean():.2%} actual\n")

row = {"time": "2025-03-31 19:30", "ad": 7, "city": "成都", "category": "hotpot", "price": 32}
print(model.explain(row))
