"""JSON responses, and the HTTP status and code of each kind of error."""

from collections.abc import Mapping
from typing import Self

from fastapi import Response
from pydantic import ValidationError
from pydantic_core import to_json

from optimist import live
from optimist.errors import OptimistError

_STATUS_AND_CODE_BY_ERROR_TYPE = frozendict(
    {
        live.UnknownBandit: (404, "unknown_bandit"),
        live.UnknownDecision: (404, "unknown_decision"),
        live.ConflictingReward: (409, "conflicting_reward"),
        live.Conflict: (409, "conflict"),
        live.ExpiredDecision: (410, "expired_decision"),
        live.StoreError: (503, "unavailable"),
        OptimistError: (422, "invalid"),
    }
)
"""The first match applies, so a subclass precedes its base class."""
_HEADERS_BY_STATUS = frozendict({401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}})


class HttpError(Exception):
    def __init__(self, status: int, code: str, detail: str, field: str | None = None) -> None:
        self.status = status
        self.body = {"code": code, "detail": detail, "field": field}

    @classmethod
    def from_validation_error(cls, error: ValidationError, root_field: str = "body") -> Self:
        """Report the first error. One about the input as a whole is attributed to `root_field`."""
        first_error = error.errors(include_input=False, include_url=False)[0]
        field = ".".join(map(str, first_error["loc"]))[:200] or root_field
        return cls(422, "invalid", f"{field}: {first_error['msg']}.", field)

    @classmethod
    def from_library_error(cls, error: OptimistError) -> Self:
        status, code = next(
            status_and_code
            for error_type, status_and_code in _STATUS_AND_CODE_BY_ERROR_TYPE.items()
            if isinstance(error, error_type)
        )
        return cls(status, code, str(error)[:2_000].encode(errors="replace").decode())

    def to_response(self) -> Response:
        return make_json_response(self.body, self.status, _HEADERS_BY_STATUS.get(self.status))


def make_json_response(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")
