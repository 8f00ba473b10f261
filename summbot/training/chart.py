"""Judged errors against the share of topics with a written sentence."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from summbot.training.measures import Figures


def draw(systems: Mapping[str, Figures], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    points = {name: (figures["written"], figures["any error"]) for name, figures in systems.items()}
    ours = sorted(point for name, point in points.items() if name != "plain model")
    axes.plot(*zip(*ours, strict=True), "o-", label="summbot, from the strictest verifier to the loosest")
    axes.plot(*points["plain model"], "s", label="plain model, retelling the whole conversation")
    axes.fill_between([60, 100], 0, 5, alpha=0.15, color="green", label="target")
    for name in ("quotes only", "summbot"):
        axes.annotate(
            "default" if name == "summbot" else name, points[name], (-10, 10), textcoords="offset points"
        )
    axes.set(
        xlabel="Topics with a model-written sentence (%)", ylabel="Topics with an error (%)", ylim=(0, None)
    )
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=110)
