"""Runs the whole audit, prints it as Markdown, and fails unless every line holds."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from multiprocessing import get_context

from audit.releases import releases
from audit.twins import twins
from benchmarks.measuring import print_table

DOUBT = 0.001
"""The chance that a bound on epsilon is too high."""
CHANCE = 0.0001
"""A p-value below this counts as a difference."""
VIEWS, VIEWS_UNSHUFFLED = 24, 16
"""Runs on each input."""


def bound(name, noise):
    return releases()[name].lower_bound(DOUBT, noise)


def p_value(kind, skip_shuffles):
    return twins()[kind].p_value(VIEWS_UNSHUFFLED if skip_shuffles else VIEWS, skip_shuffles)


def main():
    parser = argparse.ArgumentParser(prog="audit", description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="run the lines that start so")
    only = tuple(parser.parse_args().only)
    mechanisms = {name: one for name, one in releases().items() if name.startswith(only)}
    jobs = {kind: pair for kind, pair in twins().items() if kind[0].startswith(only)}
    if not (mechanisms or jobs):
        parser.error("no line starts so: try counts, DPM or knn")
    verdicts = []

    def verdict(sound, caught):
        verdicts.append("LEAK" if not sound else "holds" if caught else "FAULT MISSED")
        return verdicts[-1]

    def release_rows(bounds):
        for name, release in mechanisms.items():
            real, halved = next(bounds), next(bounds)
            said = verdict(real <= release.epsilon, halved > release.epsilon)
            yield (
                name,
                f"{release.runs:,}",
                f"{release.epsilon:g}",
                f"{real:.2f}",
                f"{halved:.2f}",
                said,
            )

    def view_rows(p_values):
        for (name, dealer), pair in jobs.items():
            real, skipped = next(p_values), next(p_values)
            said = verdict(real >= CHANCE, skipped < CHANCE)
            who = ", ".join(pair.coalition)
            yield name, "yes" if dealer else "no", who, f"{real:.2g}", f"{skipped:.0e}", said

    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:

        def each(measure, cases, variants):
            started = [pool.submit(measure, case, one) for case in cases for one in variants]
            return (future.result() for future in started)

        bounds = each(bound, mechanisms, [Fraction(1), Fraction(1, 2)])
        p_values = each(p_value, jobs, [False, True])
        header = "Release", "Runs a table", "Claimed ε", "Bound", "Bound, half the noise", "Verdict"
        print_table(header, release_rows(bounds))
        header = "Job", "Dealer", "Coalition", "p", "p, shuffle skipped", "Verdict"
        print_table(header, view_rows(p_values))
    return 0 if set(verdicts) == {"holds"} else 1
