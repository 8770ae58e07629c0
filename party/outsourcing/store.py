"""A server's files for one owner's dataset.

manifest.json     the version in force. Replacing it is the one step that changes the data
UPLOAD.shares     nothing but shares: the layout's parts, end to end, in little-endian words
UPLOAD.draft      the manifest of shares that are not yet in force
lists/JOB.json    a share of an outlier list, until the owner collects it
"""

import zlib
from pathlib import Path

import numpy as np

from oddfellows.mpc.errors import InputError
from oddfellows.mpc.network import Array
from oddfellows.party.outsourcing.custody import file_name
from oddfellows.party.outsourcing.messages import Manifest, Parcel
from oddfellows.party.storage import StorageError, flush, load_versioned, save_whole, writing

FOLDER = "shares"
MANIFEST = "manifest.json"


class Store:
    def __init__(self, site: Path, owner: str, dataset: str) -> None:
        self.owner, self.dataset = owner, dataset
        self.account = f"{owner}/{dataset}"
        """Its name in the server's ledger, which outlives the data."""
        self.folder = site / FOLDER / owner / file_name(dataset)
        self._what = f"{owner}'s stored {dataset!r}"
        self._next_step = f"have {owner} run `oddfellows outsource` again"

    def manifest(self) -> Manifest | None:
        path = self.folder / MANIFEST
        return (
            load_versioned(Manifest, path, self._what, self._next_step) if path.exists() else None
        )

    def shares(self, manifest: Manifest) -> Array:
        path = self._path(manifest.upload, "shares")
        data = np.fromfile(path, np.uint8) if path.exists() else None
        if data is None or (len(data), zlib.crc32(data.data)) != (
            manifest.layout.bytes,
            manifest.checksum,
        ):
            raise StorageError(f"{self._what} is damaged", hint=self._next_step)
        return data

    def begin(self, manifest: Manifest) -> Draft:
        """Start to take in new shares, in place of any others that are not in force."""
        self.sweep()
        with writing("the shares"):
            for folder in (*self.folder.parents[1::-1], self.folder):
                folder.mkdir(mode=0o700, exist_ok=True)
                flush(folder.parent)
            path = self._path(manifest.upload, "shares")
            path.touch(mode=0o600, exist_ok=False)
        return Draft(path, manifest)

    def install(self, upload: str) -> None:
        if not (draft := self._path(upload, "draft")).exists():
            raise InputError("the upload was cut off, or overtaken by another", hint="try again")
        with writing("the shares"):
            draft.replace(self.folder / MANIFEST)
            flush(self.folder)
        self.sweep()

    def withdraw(self) -> None:
        if self.folder.exists():
            with writing("the shares"):
                (self.folder / MANIFEST).unlink(missing_ok=True)
                flush(self.folder)
            self.sweep()

    def sweep(self) -> None:
        """Erase all shares but those in force."""
        try:
            manifest = self.manifest()
        except StorageError:
            manifest = None  # Its shares are of no use, and the owner must be able to replace it.
        with writing("the shares"):
            for path in [*self.folder.glob("*.draft"), *self.folder.glob("*.shares")]:
                if manifest is None or path.stem != manifest.upload:
                    path.unlink()

    def keep(self, parcel: Parcel) -> None:
        save_whole(self._list(parcel.result.job_id), parcel, "an outlier list")

    def waiting(self) -> list[str]:
        paths = self.folder.glob("lists/*.json")
        return [path.stem for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns)]

    def parcel(self, job_id: str) -> Parcel | None:
        path, what = self._list(job_id), f"the outlier list of job {job_id}"
        hint = "restore it from a backup, or remove it"
        return load_versioned(Parcel, path, what, hint) if path.exists() else None

    def forget(self, job_id: str) -> None:
        with writing("an outlier list"):
            self._list(job_id).unlink(missing_ok=True)

    def _list(self, job_id: str) -> Path:
        return self.folder / "lists" / f"{job_id}.json"

    def _path(self, upload: str, suffix: str) -> Path:
        return self.folder / f"{upload}.{suffix}"


class Draft:
    """Shares on their way in."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self._path, self._manifest = path, manifest
        self._left, self._checksum = manifest.layout.bytes, 0

    def add(self, piece: bytes) -> None:
        self._left -= len(piece)
        if self._left < 0:
            raise InputError("the upload is longer than its layout says")
        self._checksum = zlib.crc32(piece, self._checksum)
        with writing("the shares"), self._path.open("r+b") as file:
            file.seek(0, 2)
            file.write(piece)

    def finish(self) -> None:
        if self._left:
            raise InputError("the upload was cut off", hint="try again")
        with writing("the shares"):
            flush(self._path)
        manifest = self._manifest.model_copy(update={"checksum": self._checksum})
        save_whole(self._path.with_suffix(".draft"), manifest, "the shares")

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
