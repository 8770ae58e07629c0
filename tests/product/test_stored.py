"""A site's folder as each released format version wrote it, less its key, must open for good."""

import json
import shutil
from pathlib import Path

import pytest

from oddfellows.cli import main
from oddfellows.federation.roster import load_roster
from oddfellows.party.results import Results

FINGERPRINTS = {"1": "2615dac25a1fe8bf1bcdce6eb3ab6d5c5b01700a13ed5ba73405a3511884cd37"}
COUNTING = ["avf", "hbos", "ecod", "subspace"]


@pytest.fixture(params=FINGERPRINTS)
def site(request, tmp_path, monkeypatch):
    monkeypatch.setattr("oddfellows.party.startup.do_without_pandas", lambda: None)
    stored = Path(__file__).with_name("stored") / request.param
    return shutil.copytree(stored, tmp_path / request.param)


@pytest.fixture
def party(site, capsys):
    def ask(command, *arguments):
        assert main(["party", command, str(site), *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return ask


def test_the_roster_keeps_its_fingerprint(site):
    assert load_roster(site).fingerprint == FINGERPRINTS[site.name]


def test_the_books_are_whole(party):
    amounts = party("budget")["datasets"]["admissions"]
    assert (amounts["epsilon"]["spent"], amounts["exact_jobs"]["spent"]) == (8.4, 5)
    log = party("audit")
    assert log["intact"] and len(log["entries"]) == 15
    assert {result["job"] for result in party("results")["jobs"]} == {*COUNTING, "knn"}


@pytest.mark.parametrize("job", COUNTING)
def test_stored_counts_score_rows_as_the_job_did(site, party, job):
    stored = [row for batch in Results(site).scores(job) for row in batch.to_pylist()]
    assert len(stored) == 40
    assert party("score", job, site / "north.csv")["scores"] == stored
