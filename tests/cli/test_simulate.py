"""`simulate`, `demo` and `job init`, as a user types them."""

import csv
import json
import subprocess
import sys

import psutil
import pytest

from oddfellows.cli import main
from support.commands import oddfellows

JOB = 'id = "id"\ntop = 1\nepsilon = inf\n[columns]\nward = { values = ["a", "b", "é"] }\n'
TABLE = "id,ward\n" + "".join(f"{row},{'ab'[row % 2]}\n" for row in range(40))
BOTH = ["--party", "north=north.csv", "--party", "south=south.csv"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in {"job.toml": JOB, "north.csv": TABLE, "south.csv": TABLE}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_the_demo_shows_a_miss_and_a_false_alarm(tmp_path):
    done = oddfellows("demo", cwd=tmp_path)
    verdicts = [line.split()[1] for line in done.stdout.splitlines() if "missed alone" in line]
    assert verdicts == ["mercury", "mercury"]
    assert done.stdout.count("false alarm, cleared") == 4
    assert "Who learned what" in done.stdout
    assert "Selecting" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_json_files_and_accuracy_agree(folder):
    labelled = TABLE.replace("\n", ",0\n").replace("ward,0", "ward,known")
    (folder / "north.csv").write_text(labelled)
    (folder / "south.csv").write_text(labelled + "007,é,1\n", encoding="windows-1252")
    (folder / "out").mkdir()
    (folder / "out/outliers.csv").write_text("an earlier job's")
    options = ["--read", "south.encoding=windows-1252", "--label", "known", "--out", "out"]
    result = json.loads(
        oddfellows("simulate", "job.toml", *BOTH, "--json", *options, cwd=folder).stdout
    )
    assert result["outliers"] == [{"party": "south", "id": "007"}]
    assert result["epsilon"] is None
    assert set(result["disclosed"]) == {"coordinator", "north", "south"}
    assert result["accuracy"]["overall"]["joint"] == {"auc": 1, "precision": 1}
    assert rows(folder / "out/counts.csv")[:4] == [
        ["column", "value", "count"],
        ["ward", "a", "40"],
        ["ward", "b", "40"],
        ["ward", "é", "1"],
    ]
    header = ["id", "score", "why", "rank_alone", "borderline"]
    assert rows(folder / "out/north/outliers.csv") == [header]
    assert rows(folder / "out/south/outliers.csv")[1][:3] == ["007", "-1", "ward = é (1.2%)"]
    assert rows(folder / "out/north/scores.csv")[:2] == [["id", "score"], ["0", "-40"]]
    assert not (folder / "out/outliers.csv").exists()


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("south.csv", None, "south.csv"),
        ("south.csv", TABLE.replace("ward", "wing"), "'ward'"),
        ("south.csv", TABLE + "7,a\n", "id"),
        ("south.csv", TABLE.replace(",a", ",cardiac").replace(",b", ",renal"), "'renal'"),
        ("job.toml", None, "cannot read job.toml"),
        ("job.toml", JOB.replace("epsilon", "epsilom"), "did you mean 'epsilon'"),
        ("job.toml", JOB.replace("inf", "0"), "must be above 0"),
        ("job.toml", JOB.replace("inf", "nan"), "must be above 0"),
    ],
    ids=["file", "column", "repeated id", "mismatch", "job", "key", "zero", "nan"],
)
def test_bad_input_names_the_cause_and_leaves_nothing_behind(folder, file, text, cause):
    (folder / file).unlink()
    if text:
        (folder / file).write_text(text, encoding="utf-8")
    scratch = str(folder / "scratch")
    done = oddfellows("simulate", "job.toml", *BOTH, cwd=folder, status=2, TMPDIR=scratch)
    error = done.stderr.partition("Error: ")[2]
    assert cause in error
    assert "\nNext: " in error
    assert done.stdout == ""
    assert list((folder / "scratch").iterdir()) == []
    commands = [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
    assert [command for command in commands if scratch in str(command)] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Missing option '--party'"),
        (["--party", "north.csv"], "NAME=SOURCE"),
        (["--party", "../north=north.csv"], "cannot be a member's name"),
        ([*BOTH, "--party", "north=south.csv"], "two parties are named north"),
        ([*BOTH, "--collusion", "2"], "collusion is 2"),
        ([*BOTH, "--label", "known"], "known"),
        ([*BOTH, "--read", "encodign=utf-16"], "did you mean 'encoding'"),
        ([*BOTH, "--read", "west.decimal=,"], "not a reading option"),
        ([*BOTH, "--out", "north.csv"], "is a file"),
        ([*BOTH, "--out", "north.csv/results"], "Not a directory"),
    ],
)
def test_bad_usage_is_refused(folder, capsys, arguments, cause):
    assert main(["simulate", "job.toml", *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_saving_the_demo_overwrites_nothing(folder, capsys):
    assert main(["demo", "--save", "."]) == 2
    assert "job.toml" in capsys.readouterr().err
    assert (folder / "job.toml").read_text(encoding="utf-8") == JOB


def test_help_imports_nothing_heavy():
    script = "import sys, oddfellows.cli as cli; cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "pyarrow", "pydantic", "grpc", "rich", "cryptography"}.isdisjoint(loaded)


def test_a_query_is_answered_to_its_asker_alone(folder):
    settings = 'algorithm = "knn-query"\nasker = "south"\nneighbours = 1\nid = "id"\n'
    (folder / "job.toml").write_text(settings + "[columns]\nage = { range = [0, 100] }")
    (folder / "north.csv").write_text("id,age\nyoung,10\nold,90\n")
    (folder / "south.csv").write_text("id,age\nasked,80\n")
    done = oddfellows("simulate", "job.toml", *BOTH, "--out", "out", cwd=folder)
    assert "asked   old at north" in done.stdout
    assert rows(folder / "out/south/neighbours.csv")[1:] == [["asked", "north", "old"]]
    holders = [
        path.parent.name for path in folder.glob("out/**/*.*") if "asked" in path.read_text()
    ]
    assert holders == ["south", "south"]
    assert "Traffic is left out" in (folder / "out/report.html").read_text()
