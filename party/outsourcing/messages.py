"""What an owner and a server say to each other, and what the server keeps beside the shares.

A call is one `Request` as JSON, then any shares in pieces. It is answered by one `Reply`.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from oddfellows.algorithms.job import Name
from oddfellows.algorithms.outcome import ListShare
from oddfellows.algorithms.outsourcing.deposit import Layout
from oddfellows.algorithms.plan import Cost
from oddfellows.party.policy import Policy
from oddfellows.party.results import JOB_ID, SiteResult

Upload = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
JobId = Annotated[str, Field(pattern=f"^{JOB_ID.pattern}$")]
Kind = Literal[
    "offer", "stage", "install", "cancel", "withdraw", "approve", "list", "fetch", "forget"
]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="constants")


class Manifest(Message):
    """All that a server knows of a dataset. None of it is secret from the server."""

    version: Literal[1] = 1
    upload: Upload
    layout: Layout
    policy: Policy
    collusion: int
    """What the owner's roster said. The owner is not there to agree to a later one."""
    checksum: int = 0
    """The CRC-32 of this server's shares. Damage would otherwise pass for other data."""


class Parcel(Message):
    """A job's result for one owner, but for the outliers, and one share of those."""

    version: Literal[1] = 1
    result: SiteResult
    share: ListShare


class Request(Message):
    protocol: int
    roster: str
    kind: Kind
    dataset: Name
    manifest: Manifest | None = None
    upload: Upload | None = None
    spent: Cost = Cost()
    """All that the owner knows the dataset to have spent, anywhere."""
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    job: JobId | None = None


class Failure(Message):
    status: int
    message: str
    hint: str


class Reply(Message):
    failure: Failure | None = None
    spent: Cost = Cost()
    jobs: list[JobId] = []
    """Those whose lists are waiting, oldest first."""
    parcel: Parcel | None = None
