"""Pictures of a fit. Each function draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

try:
    import matplotlib.pyplot as plt
    from matplotlib import font_manager
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.colors import ListedColormap
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("fastlr.plot needs the plot extra: pip install matplotlib") from error

from fastlr.labels.classes import listed
from fastlr.labels.task import Task

# More lines or dots than these would only blot the picture, and take long to draw.
MOST_LINES, MOST_DOTS, MOST_IN_LEGEND = 2000, 5000, 12
# The levels of a category that are drawn, those that matter most.
MOST_LEVELS = 12
# Points along each side of the grid on which a boundary is traced.
GRID = 400
# Tried, where they are installed, for the characters that matplotlib's own font lacks.
CJK_FONTS = ("PingFang", "Hiragino Sans", "Microsoft YaHei", "Noto Sans CJK", "WenQuanYi")


def regularization_path(path: Any, label: Any = None, n: int = 8, ax: Axes | None = None) -> Axes:
    """Each coefficient of a `fastlr.regularization_path` against C, the `n` largest by name.

    With several classes or labels, `label` says whose.
    """
    order, lanes = np.argsort(path.Cs), path.intercepts[0].size
    width = path.coefs.shape[1] // lanes
    lane = _lane(path.classes, label) if lanes > 1 else 0
    coefs = path.coefs[order][:, lane * width : (lane + 1) * width]
    sizes = abs(coefs).max(axis=0).toarray().ravel()
    columns = np.argsort(-sizes, kind="stable")[: min(MOST_LINES, np.count_nonzero(sizes))]
    Cs, lines = path.Cs[order], coefs[:, columns].toarray().T

    ax = _axes(ax, xscale="log", xlabel="C", ylabel="coefficient")
    others = [np.column_stack([Cs, line]) for line in lines[n:]]
    ax.add_collection(LineCollection(others, colors="0.8", linewidths=0.6))
    drawn = [ax.plot(Cs, line)[0] for line in lines[:n]]
    names = path.feature_names
    named = [names[column] if names else f"x{column}" for column in columns[:n]]
    _legend(ax, drawn, named, "upper left")
    return ax


def validation_curve(model: Any, label: Any = None, ax: Axes | None = None) -> Axes:
    """A `LogisticRegressionCV`'s mean score against C, within one standard error over the folds.

    Under one-vs-all it is the mean over the labels, unless `label` names one.
    """
    scores, chosen = _fitted(model, "scores_", "LogisticRegressionCV"), model.C_
    if scores.ndim == 4:
        lane = None if label is None else _lane(model.classes_, label)
        scores = np.nanmean(scores, axis=3) if lane is None else scores[..., lane]
        chosen = None if lane is None else np.broadcast_to(chosen, len(model.classes_))[lane]
    order = np.argsort(model.Cs_)
    Cs, scores = model.Cs_[order], np.ma.masked_invalid(scores[..., order])
    errors = scores.std(axis=0) / np.sqrt(np.maximum(scores.count(axis=0) - 1, 1))
    measure = model.scoring or "accuracy"
    measure = "score" if callable(model.scoring) else model.scoring or "accuracy"
    ax = _axes(ax, xscale="log", xlabel="C", ylabel=measure)
    drawn, names = [], [f"l1_ratio={ratio:g}" for ratio in model.l1_ratios_]
    for mean, error in zip(scores.mean(axis=0), errors, strict=True):
        drawn += ax.plot(Cs, mean, marker=".")
        ax.fill_between(Cs, mean - error, mean + error, color=drawn[-1].get_color(), alpha=0.15)
    if chosen is not None:
        drawn.append(ax.axvline(chosen, color="0.4", linestyle="--", linewidth=1))
        names.append(f"chosen: C={chosen:.3g}")
    _legend(ax, drawn, names)
    return ax


def convergence(*models: Any, x: str = "time", ax: Axes | None = None) -> Axes:
    """Each fitted model's duality gap against `x`, which is "time" or "iteration".

    The legend names every solver that took a turn, such as the one that polishes a small fit.
    """
    if x not in ("time", "iteration"):
        raise ValueError(f'x must be "time" or "iteration", not {x!r}')
    histories = [_fitted(model, "history_", "classifier") for model in models]
    ax = _axes(ax, yscale="log", xlabel="seconds" if x == "time" else x, ylabel="relative gap")
    drawn = []
    for history in histories:
        steps = history["time"] if x == "time" else np.arange(len(history))
        drawn += ax.plot(steps, np.maximum(history["gap"], np.finfo(float).eps), marker=".")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=x == "iteration"))
    names = [", then ".join(dict.fromkeys(history["solver"].tolist())) for history in histories]
    _legend(ax, drawn, names)
    return ax


def decision_boundary(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """Where a classifier of two numbers predicts each class, under the rows of `X` as dots.

    `model` may be a pipeline. `X` is an array or a data frame; `y` colours the dots.
    """
    classes, names = _fitted(model, "classes_", "classifier"), _column_names(X)
    points = np.asarray(X.toarray() if issparse(X) and X.shape[1] == 2 else X)
    if points.shape[1:] != (2,):
        raise ValueError(f"a boundary is drawn for two features, but X has shape {np.shape(X)}")
    points = points.astype(float)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, (high - low) / 20, 1)
    across, up = np.meshgrid(*np.linspace(low - margin, high + margin, GRID).T)
    grid = _like(X, names, np.column_stack([across.ravel(), up.ravel()]))
    predicted = model.predict(grid)
    if np.ndim(predicted[0]):
        raise ValueError("a boundary is drawn between exclusive classes, not for multi-label data")
    regions = Task(classes, softmax=True).encode(predicted).reshape(GRID, GRID)

    ax = _axes(ax)
    colours = plt.colormaps["tab10"](np.arange(len(classes)) % 10)
    shades: dict[str, Any] = {
        "cmap": ListedColormap(colours),
        "vmin": -0.5,
        "vmax": len(classes) - 0.5,
    }
    ax.pcolormesh(across, up, regions, alpha=0.18, rasterized=True, **shades)
    for number in np.unique(regions)[1:]:
        ax.contour(across, up, regions == number, [0.5], colors="0.2", linewidths=1)
    rows = np.random.default_rng(0).permutation(len(points))[:MOST_DOTS]
    dots = "0.3" if y is None else colours[Task(classes, softmax=True).encode(y)[rows]]
    ax.scatter(points[rows, 0], points[rows, 1], s=10, c=dots, linewidths=0)
    keys = [plt.Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours]
    _legend(ax, keys, classes, "upper right")
    for axis, name in zip((ax.xaxis, ax.yaxis), names or ("x0", "x1"), strict=True):
        axis.set_label_text(name, **_verbatim())
    return ax


def effects(model: Any, columns: Any = None, label: Any = None, n: int = 9) -> list[Axes]:
    """A `TableClassifier`'s effects on the logit, each on its own axes of a new figure.

    `columns` lists columns and pairs of them; None is the `n` weightiest columns. With several
    classes each has a line, unless `label` names one, as it must for a pair.
    """
    from fastlr.predictor.effects import effect, leading_effects

    predictor = _fitted(model, "predictor_", "TableClassifier")
    if columns is None:
        found = leading_effects(predictor, n, label)
    else:
        names = [columns] if isinstance(columns, str) else columns
        found = [effect(predictor, [c] if isinstance(c, str) else c, label) for c in names]
    if not found:
        raise ValueError("the model has no column whose effect can be drawn")
    across = min(len(found), 3)
    down = -(-len(found) // across)
    figure = plt.figure(figsize=(3.6 * across, 2.7 * down), layout="constrained")
    axes = [figure.add_subplot(down, across, place + 1) for place in range(len(found))]
    for ax, each in zip(axes, found, strict=True):
        ax.set_title(" × ".join(each.names), fontsize="medium", **_verbatim())
        if each.names[1:]:
            _draw_pair(ax, each)
            continue
        drawn = _draw_levels(ax, each) if each.values[0].dtype == object else _draw_curve(ax, each)
        if ax is axes[0] and each.labels[1:]:
            _legend(ax, drawn, each.labels)
    return axes


def _draw_curve(ax: Axes, effect: Any) -> list[Any]:
    values, shares = effect.values[0][:-1], effect.shares[:-1]
    ax.axhline(0, color="0.8", linewidth=0.8)
    ax.set_ylabel("share of the logit")
    if values.dtype.kind == "M":
        ax.tick_params("x", labelrotation=30)
    return ax.plot(values, shares)


def _draw_levels(ax: Axes, effect: Any) -> list[Any]:
    names, shares = effect.leading_levels(MOST_LEVELS)
    ax.axvline(0, color="0.8", linewidth=0.8)
    ax.set_yticks(range(len(names)), [name[:24] for name in names], fontsize="small", **_verbatim())
    ax.set(xlabel="share of the logit", ylim=(len(names) - 0.5, -0.5))
    return ax.plot(shares, range(len(names)), "o", markersize=4)


def _draw_pair(ax: Axes, effect: Any) -> None:
    """Values are at equal steps, which for a number are equal shares of the rows."""
    if effect.labels[1:]:
        raise ValueError("a pair is drawn for one class; name it with label=")
    sides = [list(map(_spelt, values)) for values in effect.values]
    ticks = [list(dict.fromkeys(side))[: 2 * MOST_LEVELS] for side in sides]
    cells = dict(zip(zip(*sides, strict=True), effect.shares[:, 0], strict=True))
    grid = [[cells.get((across, up), np.nan) for across in ticks[0]] for up in ticks[1]]
    reach = np.nanmax(np.abs(grid)) or 1
    ax.figure.colorbar(ax.pcolormesh(grid, cmap="RdBu", vmin=-reach, vmax=reach), ax=ax)
    for axis, names, turn in zip((ax.xaxis, ax.yaxis), ticks, (90, 0), strict=True):
        style: dict[str, Any] = {"fontsize": "x-small", "rotation": turn} | _verbatim()
        axis.set_ticks(np.arange(len(names)) + 0.5, [name[:24] for name in names], **style)


def _spelt(value: Any) -> str:
    if value is None or value != value:
        return "(missing)"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _column_names(X: Any) -> list[Any]:
    return list(getattr(X, "column_names", None) or getattr(X, "columns", ()))


def _like(X: Any, names: list[Any], points: np.ndarray) -> Any:
    """The points in the kind of container that `X` is, which a pipeline may insist on."""
    if not names:
        return points
    import narwhals

    columns = dict(zip(names, points.T, strict=True))
    return narwhals.from_dict(columns, backend=narwhals.get_native_namespace(X)).to_native()


def _fitted(model: Any, attribute: str, kind: str) -> Any:
    if not hasattr(model, attribute):
        raise ValueError(
            f"expected a fitted {kind}; this {type(model).__name__} has no {attribute}"
        )
    return getattr(model, attribute)


def _lane(classes: np.ndarray, label: Any) -> int:
    (number,) = Task(classes, exclusive=False).numbers([label])
    if number is None:
        raise ValueError(f"label= must be one of {listed(classes)}, not {label!r}")
    return number


def _axes(ax: Axes | None, **settings: Any) -> Axes:
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.set(**settings)
    return ax


def _verbatim() -> dict[str, Any]:
    """Settings under which the user's words show as written: in any script, and `$` as itself."""
    fonts = {font.name for font in font_manager.fontManager.ttflist}
    fallbacks = sorted(name for name in fonts if name.startswith(CJK_FONTS))
    return {"parse_math": False, "family": [*plt.rcParams["font.family"], *fallbacks]}


def _legend(ax: Axes, keys: list[Any], names: Any, place: Any = "best") -> None:
    if keys:
        shown = [str(name) for name in names[:MOST_IN_LEGEND]]
        legend = ax.legend(keys[:MOST_IN_LEGEND], shown, loc=place, fontsize="small")
        for text in legend.get_texts():
            text.set(**_verbatim())
