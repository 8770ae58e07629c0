"""Turns what people write in TOML into models, or into an error that says what to change."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from oddfellows.algorithms import limits
from oddfellows.mpc.errors import InputError


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.JOB_FILE_BYTES + 1)
        refuse_oversized(len(content), str(path))
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", hint="check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text", hint="save it as UTF-8") from None


def refuse_oversized(size: int, what: str) -> None:
    if size > limits.JOB_FILE_BYTES:
        raise InputError(
            f"{what} is larger than the limit of {limits.JOB_FILE_BYTES >> 20} MiB",
            hint="list fewer values, or hash them with `buckets`",
        )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}",
            hint='write each setting as key = value, with text in "quotes"',
        ) from None


def build[Model: BaseModel](model: type[Model], settings: object, where: str) -> Model:
    """Validate `settings`. An error starts with `where`."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, so it goes first.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = next((str(part) for part in problem["loc"]), "")
    message = problem["msg"].removeprefix("Value error, ")
    match problem["type"]:
        case "extra_forbidden":
            hint = suggest(key, model.model_fields)
            raise InputError(f"{where}: unknown key {key!r}", hint=hint)
        case "missing" if len(problem["loc"]) == 1:
            raise InputError(f"{where}: `{key}` is missing", hint=f"add `{key} = ...`")
        case "missing":
            message = "has too few items"
    message = message.removeprefix("Input ")
    raise InputError(
        f"{where}: `{key}`: {message}" if key else f"{where}: {message}",
        hint="correct it; docs/reference.md describes each setting",
    )


def suggest(found: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = difflib.get_close_matches(found[:100].lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(choices)}"
