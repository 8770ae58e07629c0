"""Draws docs/performance.png from the tables of docs/performance.md, so that the two agree."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
GOALS = {"With a dealer, beside SPU ABY3": 5, "Two nodes alone, beside SPU Cheetah": 3}


def ratios(page: str, heading: str) -> dict[str, float]:
    section = page.partition(f"### {heading}\n")[2].partition("\n#")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.endswith("x |")]
    return {f"{row[0]}, {row[1]}".replace("`", ""): float(row[-1][:-1]) for row in rows}


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    figure = Figure((11, 4.2), layout="constrained")
    for axes, (heading, goal) in zip(figure.subplots(1, 2), GOALS.items(), strict=True):
        found = ratios(page, heading)
        colours = ["#2a6f97" if ratio >= goal else "#d98324" for ratio in found.values()]
        axes.bar_label(axes.barh(list(found), list(found.values()), color=colours), fmt=" %gx")
        axes.axvline(goal, color="#444", linestyle="--", linewidth=1, zorder=0)
        axes.set(xscale="log", xlim=(1, 100), title=heading)
        axes.set_xticks([1, goal, 10, 100], ["1", f"goal: {goal}", "10", "100"])
        axes.set_xlabel("times as fast as the peer")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "performance.png", dpi=90)


if __name__ == "__main__":
    main()
