"""Reads and validates the parts of a request: path, query, Idempotency-Key header and body."""

import re
from collections.abc import Mapping
from itertools import islice
from urllib.parse import unquote_to_bytes

from fastapi import Request
from pydantic import TypeAdapter, ValidationError

from optimist.service.models import MAX_BODY_BYTES, RequestModel
from optimist.service.responses import HttpError

_QUOTED_STRING = re.compile(r'"((?:[^"\\]|\\["\\])*)"')
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|[^\s"\[\]{},:]+')
"""A key, a scalar or an opening bracket. The optional closing quote keeps the scan linear."""


def check_path_encoding(raw_path: bytes) -> None:
    """Reject percent-encoding that is not UTF-8, which Uvicorn would decode to U+FFFD."""
    try:
        if b"%" in raw_path:
            unquote_to_bytes(raw_path).decode()
    except UnicodeDecodeError as error:
        detail = (
            f"The path must be percent-encoded UTF-8; %{error.object[error.start]:02X} is invalid "
            f"in {raw_path.decode():.200}."
        )
        raise HttpError(422, "invalid", detail, "path") from None


def parse_query(request: Request, adapters: Mapping[str, TypeAdapter[object]]) -> dict[str, object]:
    """Validate each query parameter with its entry in `adapters`, and reject any without one."""
    arguments = {}
    for name, text in request.query_params.items():
        if name not in adapters:
            detail = (
                f"Unknown query parameter {name[:200]!r}. This route accepts "
                f"{', '.join(adapters) or 'none'}."
            )
            raise HttpError(422, "invalid", detail, name[:200])
        try:
            arguments[name] = adapters[name].validate_python(text)
        except ValidationError as error:
            raise HttpError.from_validation_error(error, name) from None
    return arguments


def parse_idempotency_key(header: bytes) -> str:
    """Return the key as the body's `request` would give it: decoded, and without its quotes."""
    try:
        key = header.decode()
    except UnicodeDecodeError:
        key = header.decode("latin-1")  # what `fetch` and Python's `http.client` send
    if not key.startswith('"'):
        return key
    # The header's IETF draft specifies a Structured Field string.
    if match := _QUOTED_STRING.fullmatch(key):
        return re.sub(r"\\(.)", r"\1", match[1])
    detail = f"Idempotency-Key starts with a quote but is not a valid quoted string: {key:.200}"
    raise HttpError(422, "invalid", detail, "Idempotency-Key")


async def read_body(request: Request, headers: Mapping[bytes, bytes]) -> bytes:
    body, declared_length = bytearray(), int(headers.get(b"content-length", 0))
    while max(declared_length, len(body)) <= MAX_BODY_BYTES:
        message = await request.receive()
        if message["type"] != "http.request":
            raise HttpError(400, "invalid", "The client disconnected during the body.", "body")
        body += message.get("body", b"")
        if not message.get("more_body") and len(body) <= MAX_BODY_BYTES:
            return bytes(body)
    raise HttpError(413, "too_large", f"The body must be at most {MAX_BODY_BYTES:,} bytes.", "body")


def parse_body(model: type[RequestModel], body: bytes) -> RequestModel:
    # Parsing takes up to 30 times the body's size in memory; counting tokens first takes none.
    limit = model.max_token_count
    if len(body) > limit and any(islice(_JSON_TOKEN.finditer(body), limit, None)):
        detail = f"The body must have at most {limit:,} JSON keys and values."
        raise HttpError(422, "invalid", detail, "body")
    try:
        return model.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise HttpError.from_validation_error(error) from None
