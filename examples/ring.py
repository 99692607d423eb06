"""A ring of points around a disc: no line separates them, but `degree=2` does. Draws ring.png."""

import matplotlib.pyplot as plt
import numpy as np

import fastlr

random = np.random.default_rng(0)
y = random.choice(["disc", "ring"], 600)
radius = np.where(y == "ring", random.normal(2, 0.2, 600), 1.3 * np.sqrt(random.random(600)))
angle = random.uniform(0, 2 * np.pi, 600)
X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

figure, panels = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
accuracies = {}
for degree, ax in enumerate(panels, start=1):
    # Without bins, which would bend the boundary too, in steps.
    model = fastlr.TableClassifier(degree=degree, bins=0, C=10).fit(X[:400], y[:400])
    accuracies[degree] = model.score(X[400:], y[400:])
    title = f"degree={degree}: {accuracies[degree]:.0%} of new points right"
    fastlr.plot.decision_boundary(model, X, y, ax=ax).set(title=title, aspect="equal")
    print(title)
figure.savefig("ring.png", dpi=90)
