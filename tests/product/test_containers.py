"""No container engine is needed: the Compose file's own commands run as processes."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from graphlib import TopologicalSorter

import pytest
import yaml

from support.cluster import wait_until
from support.commands import free_addresses, oddfellows, started
from support.data import ROOT

FILE = ROOT / "docker-compose.yml"
SERVICES = yaml.safe_load(FILE.read_text())["services"]


def mounts(service):
    """Each mounted path, and its volume."""
    return {spec.split(":")[1]: spec.split(":")[0] for spec in service["volumes"]}


class Engine(ExitStack):
    """A folder stands for each volume, and a loopback port for each host."""

    def __init__(self, root):
        super().__init__()
        self.root, self.log = root, root / "log"
        self.addresses = dict(zip(SERVICES, free_addresses(len(SERVICES)), strict=True))

    def start(self, service, command):
        for path, volume in mounts(service).items():
            (self.root / volume).mkdir(exist_ok=True)
            command = [word.replace(path, str(self.root / volume)) for word in command]
        variables = dict(service.get("environment", {}))
        if "ADDRESS" in variables:
            variables["ADDRESS"] = self.addresses[variables["ADDRESS"].partition(":")[0]]
        folder = self.root / mounts(service)[service["working_dir"]]
        command = [word.replace("$$", "$") for word in command]
        return self.enter_context(started(command, folder, self.log, **variables))

    def is_healthy(self, service):
        return self.start(service, service["healthcheck"]["test"][1:]).wait() == 0

    def up(self):
        needs = {name: service.get("depends_on", {}) for name, service in SERVICES.items()}
        processes = {}
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                if need["condition"] == "service_healthy":
                    wait_until(lambda other=other: self.is_healthy(SERVICES[other]))
                else:
                    assert processes[other].wait(120) == 0, self.log.read_text()
            processes[name] = self.start(SERVICES[name], SERVICES[name]["command"])
        assert processes["coordinator"].wait(120) == 0, self.log.read_text()
        return processes


def test_compose_up_runs_a_joint_job(tmp_path):
    with Engine(tmp_path) as engine:
        north = engine.up()["north"]
        north.terminate()
        assert north.wait(60) == 0
        assert not engine.is_healthy(SERVICES["north"])
        for name in ("north-setup", "roster"):  # A second `up` runs these again.
            assert engine.start(SERVICES[name], SERVICES[name]["command"]).wait(120) == 0
    assert (tmp_path / "coordinator/results/report.html").exists()
    results = oddfellows("party", "results", "north", "--json", cwd=tmp_path)
    (job,) = json.loads(results.stdout)["jobs"]
    assert ["mercury" in str(row["reasons"]) for row in job["outliers"]] == [True, True]
    tables = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/data/*.csv")}
    assert tables == {f"{name}/data/{name}.csv" for name in ("north", "south", "east")}
    assert not list(tmp_path.glob("coordinator/*.csv"))
    assert all("PRIVATE" not in path.read_text() for path in (tmp_path / "cards").iterdir())


def test_no_container_mounts_another_members_volume():
    for name, service in SERVICES.items():
        member = "coordinator" if name == "roster" else name.removesuffix("-setup")
        assert set(mounts(service).values()) - {"cards"} == {member}


def test_compose_accepts_the_file():
    for command in (["docker", "compose"], ["docker-compose"]):
        version = [*command, "version"]
        if shutil.which(command[0]) and not subprocess.run(version, capture_output=True).returncode:
            subprocess.run([*command, "--file", FILE, "config", "--quiet"], check=True)
            return
    pytest.skip("Docker Compose is not installed")
