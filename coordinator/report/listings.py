"""The tables of a result, as plain text. The terminal and the page both show these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oddfellows.algorithms.job import Job
from oddfellows.algorithms.outcome import Finding, Reason
from oddfellows.algorithms.plan import Cost
from oddfellows.coordinator.report.view import Outliers, View


@dataclass(frozen=True)
class Listing:
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    """A cell may have several lines."""
    remark: str = ""


def describe_job(job: Job) -> str:
    parts = [job.algorithm, job.partition]
    if job.dataset:
        parts.append(f"dataset {job.dataset}")
    parts.append(f"{job.neighbours} neighbours" if job.asker else f"top {job.top:,}")
    parts.append(f"ε = {job.epsilon:g}" if job.exact_epsilon else "no noise")
    return ", ".join(parts)


def describe_privacy(job: Job) -> str:
    if job.exact_epsilon is None:
        return (
            "This is an exact job without noise: what it discloses is not differentially private."
        )
    if job.cutoff == "exact":
        return (
            "The released counts are differentially private. "
            "Which rows are in the top is exact, and so is not."
        )
    return "All that left a site is differentially private."


def notes(view: View) -> list[str]:
    """Every result says what is differentially private. For an exact cutoff the nodes' notes do."""
    is_said = view.job.exact_epsilon and view.job.cutoff == "exact"
    return [*([] if is_said else [describe_privacy(view.job)]), *view.notes]


def describe_cost(cost: Cost) -> str:
    parts = [
        f"ε {float(cost.epsilon):g}" if cost.epsilon else "",
        f"δ {float(cost.delta):g}" if cost.delta else "",
        counted(cost.exact_jobs, "exact job", "exact jobs") if cost.exact_jobs else "",
        counted(cost.queries, "query", "queries") if cost.queries else "",
        "exact counts" if cost.exact_counts else "",
    ]
    return ", ".join(filter(None, parts)) or "nothing"


def describe_reason(reason: Reason) -> str:
    percent = 100 * reason.frequency
    share = f"{percent:.0f}%" if percent >= 10 else f"{percent:.2g}%"
    return f"{reason.column} = {reason.value} ({share if percent >= 0.001 else 'about 0%'})"


def describe_bytes(count: int) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def answer(view: View) -> Listing:
    if view.neighbours is not None:
        rows = [
            (query, ", ".join(f"{row.id} at {row.party}" if row.party else row.id for row in found))
            for query, found in view.neighbours.items()
        ]
        return Listing("Nearest rows", ("query", "neighbours, in no order"), rows)
    if view.unusual is not None:
        rows_alone = [(query,) for query in view.unusual]
        return Listing("Unusual queries", ("query",), rows_alone, "" if rows_alone else "None.")
    if view.outliers is not None:
        return _outliers(view.outliers, view.job)
    if view.job.asker:
        return Listing("Answer", remark=f"Only {view.job.asker} has the answer.")
    counts = [(party, f"{count:,}") for party, count in view.outlier_counts.items()]
    remark = "Each site has its own outliers, and sees them with `oddfellows party results`."
    return Listing("Outliers", ("party", "outliers"), counts, remark)


def _outliers(outliers: Outliers, job: Job) -> Listing:
    if not outliers:
        return Listing("Outliers", remark="No row here is among the outliers.")
    findings = [finding for _, finding in outliers]
    columns = {
        "party": [party or "" for party, _ in outliers],
        "id": [finding.id for finding in findings],
        "score": list(map(_score, findings)),
        "rank alone": [f"{row.rank_alone:,}" if row.rank_alone else "" for row in findings],
        "why": ["\n".join(map(describe_reason, finding.reasons)) for finding in findings],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    pool = "the rows that all sites share" if job.partition == "vertical" else "all sites' rows"
    legend = {
        "score": "A larger score is more unusual.",
        "rank alone": "Rank alone is by the site's own rows only.",
        "why": f"A percentage is of {pool}.",
    }
    remarks = [text for name, text in legend.items() if name in columns]
    if any(finding.borderline for finding in findings):
        remarks.append("* Borderline: other noise might have left it out.")
    rows = list(zip(*columns.values(), strict=True))
    return Listing("Outliers", list(columns), rows, " ".join(remarks))


def _score(finding: Finding) -> str:
    score = finding.score
    text = "" if score is None else f"{score:,.0f}" if abs(score) >= 1e4 else f"{score:,.5g}"
    return f"{text}*" if finding.borderline else text


def who_learns(disclosed: Mapping[str, Sequence[str]], title: str = "Who learned what") -> Listing:
    facts = {member: "\n".join(facts) or "nothing" for member, facts in disclosed.items()}
    return Listing(title, ("who", "what"), _grouped(facts))


def spending(job: Job, costs: Mapping[str, Cost], title: str = "Budget spent") -> Listing:
    described = {party: describe_cost(cost) for party, cost in costs.items()}
    for party, cost in costs.items():
        # Only the parties learn how many queries there are.
        if job.asker not in (None, party) and not cost.queries:
            described[party] += ", and each query"
    return Listing(title, ("site", "cost"), _grouped(described))


def phases(view: View) -> Listing:
    header = ["phase", "seconds", "sent"][: 3 if view.bytes_by_phase else 2]
    rows = [
        (phase, f"{seconds:.3f}", describe_bytes(view.bytes_by_phase.get(phase, 0)))[: len(header)]
        for phase, seconds in view.seconds_by_phase.items()
    ]
    hidden = "" if view.bytes_by_phase else "Traffic is left out, as it could show a table's size."
    return Listing("Time and traffic", header, rows, hidden)


def _grouped(texts: Mapping[str, str]) -> list[tuple[str, str]]:
    """One row for all the members of whom the same is said."""
    members: dict[str, list[str]] = {}
    for member, text in texts.items():
        members.setdefault(text, []).append(member)
    return [(", ".join(names), text) for text, names in members.items()]
