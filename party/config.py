"""party.toml: who a node is, and what may be asked of each of its datasets."""

from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import BaseModel, ConfigDict, Field

from oddfellows.algorithms.documents import build, read_toml
from oddfellows.algorithms.job import Job
from oddfellows.mpc.errors import InputError
from oddfellows.party.policy import Count, Policy
from oddfellows.party.sources import Source

FILE = "party.toml"
VERSION = 1

Address = Annotated[str, Field(pattern=r"^(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+):[0-9]{1,5}$")]

EXAMPLE = """
# Nothing is allowed until a dataset below allows it. Changes apply from the next job.
#
# [datasets.admissions]
# source = "admissions.csv"                 # a file, from this folder, or a database URL
# columns = ["patient_id", "ward", "age"]   # all that a job may name
# id = "patient_id"                         # the only one that may be disclosed as an id
# algorithms = ["avf", "hbos"]
# budget = 10.0                             # total epsilon, over all jobs, for good
# exact_jobs = 20                           # total jobs with an exact answer
# reveal = "owner"                          # the most that a coordinator may hear
"""


class Dataset(Policy, Source):
    """A table on offer: how to read it, and what may be asked of it."""


class Hosting(BaseModel):
    """Whose shares a server stores under one dataset's name, and how much of them from each."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    owners: tuple[str, ...] = ()
    megabytes: Count = 1000


class SiteConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    address: Address
    """Where the other members reach this node."""
    listen: Address | None = None
    helper: bool = False
    datasets: dict[str, Dataset] = {}
    hosting: dict[str, Hosting] = {}

    @property
    def listen_address(self) -> str:
        """Unless `listen` is set, a node takes every interface, or loopback alone."""
        host, _, port = self.address.rpartition(":")
        is_loopback = host in ("localhost", "[::1]") or host.startswith("127.")
        return self.listen or (self.address if is_loopback else f"[::]:{port}")

    @property
    def local_address(self) -> str:
        """Where this machine reaches its own node."""
        host, _, port = self.listen_address.rpartition(":")
        return f"localhost:{port}" if host in ("[::]", "0.0.0.0") else self.listen_address


def load_config(folder: Path) -> SiteConfig:
    path = folder / FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not a site's folder: it has no {FILE}",
            hint="check the path, or make one with `oddfellows party init`",
        )
    settings = read_toml(path)
    if (version := settings.pop("version", None)) != VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads {VERSION}",
            hint=f"keep the line `version = {VERSION}`, or use the release that wrote the file",
        )
    if isinstance(datasets := settings.get("datasets"), dict):
        settings["datasets"] = {
            name: build(Dataset, dataset, f"{path}: [datasets.{name}]")
            for name, dataset in datasets.items()
        }
    config = build(SiteConfig, settings, str(path))
    if config.helper and config.datasets:
        raise InputError(f"{path}: a helper has no datasets", hint="remove them, or `helper`")
    if config.hosting and not config.helper:
        raise InputError(f"{path}: only a helper can be a server", hint="remove [hosting]")
    return config


def write_config(folder: Path, config: SiteConfig) -> None:
    settings = config.model_dump(exclude_defaults=True)
    text = tomli_w.dumps({"version": VERSION, **settings})
    example = "" if config.helper or config.datasets else EXAMPLE
    (folder / FILE).write_text(text + example, encoding="utf-8")


def granting(job: Job, source: str, **reading: Any) -> Dataset:
    """A dataset whose policy allows one run of this job, for a user who holds every table."""
    return Dataset(
        source=source,
        columns=tuple(job.named_columns),
        id=job.id,
        algorithms=(job.algorithm,),
        budget=float(job.exact_epsilon or 0),
        delta_budget=1.0,
        exact_jobs=1,
        exact_counts=job.exact_epsilon is None,
        reveal=job.reveal,
        askers=(job.asker,) if job.asker else (),
        max_queries=2**62,
        servers=job.servers or (),
        **reading,
    )
