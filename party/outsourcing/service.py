"""A server's answers to owners. A caller can reach only what it stored itself."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress

from pydantic import ValidationError

from oddfellows.federation.identity import Membership
from oddfellows.federation.reach import check_agreement
from oddfellows.federation.roster import Card
from oddfellows.mpc.errors import InputError, OddfellowsError, RefusedError
from oddfellows.party.audit import Event, Happening
from oddfellows.party.outsourcing.messages import Failure, Manifest, Reply, Request
from oddfellows.party.outsourcing.serving import ServerSite, approval_key
from oddfellows.party.outsourcing.store import Draft, Store
from oddfellows.party.storage import StorageError

log = logging.getLogger(__name__)


async def answer(
    site: ServerSite, membership: Membership, caller: Card, messages: AsyncIterator[bytes]
) -> bytes:
    try:
        request = _parse(await anext(messages, b""))
        check_agreement(membership, caller.name, request.protocol, request.roster)
        desk = _Desk(site, caller, request)
        if request.kind == "stage":
            await _take_in(await asyncio.to_thread(desk.begin), messages)
        reply = await asyncio.to_thread(desk.reply)
    except OddfellowsError as error:
        log.warning("a request from %s: %s", caller.name, error.message)
        with suppress(StorageError):
            await asyncio.to_thread(site.record_refusal, None, caller.name, error.message)
        reply = Reply(
            failure=Failure(status=error.exit_status, message=error.message, hint=error.hint)
        )
    return reply.model_dump_json().encode()


def _parse(message: bytes) -> Request:
    with suppress(ValidationError):
        return Request.model_validate_json(message)
    raise _malformed()


def _malformed() -> InputError:
    return InputError("the request is malformed", hint="use the same release at every member")


async def _take_in(draft: Draft, pieces: AsyncIterator[bytes]) -> None:
    try:
        async for piece in pieces:
            await asyncio.to_thread(draft.add, piece)
        await asyncio.to_thread(draft.finish)
    except BaseException:
        draft.discard()
        raise


class _Desk:
    """Its methods block on the disk."""

    def __init__(self, site: ServerSite, caller: Card, request: Request) -> None:
        if caller.role != "party":
            raise RefusedError(f"{site.name} refuses: {caller.name} is not a party")
        self._site, self._request = site, request
        self._store = Store(site.folder, caller.name, request.dataset)

    def begin(self) -> Draft:
        if (manifest := self._request.manifest) is None:
            raise _malformed()
        self._admit(manifest)
        with self._site.changing:
            return self._store.begin(manifest)

    def reply(self) -> Reply:
        site, store, request, parcel = self._site, self._store, self._request, None
        with site.changing:
            match request:
                case Request(kind="offer"):
                    self._admit()
                case Request(kind="install", upload=str(upload)):
                    self._admit()
                    site.catch_up(store.account, request.spent, store.owner)
                    store.install(upload)
                    self._record("stored")
                case Request(kind="cancel"):
                    store.sweep()
                case Request(kind="withdraw"):
                    store.withdraw()
                    self._record("withdrawn")
                case Request(kind="approve", digest=str(digest)):
                    self._admit()
                    self._record("approved")
                    site.ledger.approve(approval_key(store, digest))
                case Request(kind="fetch", job=str(job)):
                    parcel = store.parcel(job)
                case Request(kind="forget", job=str(job)):
                    store.forget(job)
                    self._record("collected")
                case Request(kind="stage" | "list"):
                    pass
                case _:
                    raise _malformed()
            spent = site.ledger.spent(store.account)
            return Reply(spent=spent, jobs=store.waiting(), parcel=parcel)

    def _admit(self, manifest: Manifest | None = None) -> None:
        name, owner, dataset = self._site.name, self._store.owner, self._store.dataset
        hosting = self._site.hosting(dataset)
        hint = f"to allow it, {name} would put under [hosting.{dataset}] in its party.toml:\n  "
        if owner not in hosting.owners:
            raise RefusedError(
                f"{name} refuses to store {owner}'s {dataset!r}",
                hint=f'{hint}owners = [..., "{owner}"]',
            )
        if manifest and (needed := -(-manifest.layout.bytes // 10**6)) > hosting.megabytes:
            raise RefusedError(
                f"{name} refuses to store {owner}'s {dataset!r}: it is too large",
                hint=f"{hint}megabytes = {needed}",
            )

    def _record(self, happening: Happening) -> None:
        store, request = self._store, self._request
        self._site.audit.append(
            Event(
                event=happening,
                job=request.job,
                asker=store.owner,
                digest=request.digest,
                dataset=store.account,
            )
        )
