"""Access control: bearer tokens with their permissions, and the cross-origin and proxy checks."""

import hmac
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from ipaddress import ip_address
from typing import Self

from optimist.errors import OptimistError
from optimist.service.responses import HttpError

ADMIN_TOKEN_VARIABLE = "OPTIMIST_ADMIN_TOKEN"
DECIDE_TOKEN_VARIABLE = "OPTIMIST_DECIDE_TOKEN"

_TOKEN_PATTERN = re.compile(r"[!-~]{16,}")
_PROXY_HEADERS = frozenset(
    {b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}
)
_TOKEN_ADVICE = (
    f"Set {ADMIN_TOKEN_VARIABLE}, and {DECIDE_TOKEN_VARIABLE} for programs that only decide and "
    "reward."
)


class Permission(StrEnum):
    """What a route requires of its callers. Each route has one as its OpenAPI tag."""

    OPEN = "open"
    DECIDE = "decide"
    ADMINISTER = "administer"


@dataclass(frozen=True)
class AccessControl:
    admin_token: str | None = field(default=None, repr=False)
    decide_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        tokens = {ADMIN_TOKEN_VARIABLE: self.admin_token, DECIDE_TOKEN_VARIABLE: self.decide_token}
        for variable, token in tokens.items():
            if token is not None and not _TOKEN_PATTERN.fullmatch(token):
                raise OptimistError(
                    f"{variable} must be at least 16 ASCII characters, with no spaces."
                )
        if self.has_tokens and self.admin_token == self.decide_token:
            raise OptimistError(f"{ADMIN_TOKEN_VARIABLE} and {DECIDE_TOKEN_VARIABLE} must differ.")

    @classmethod
    def from_environment(cls) -> Self:
        """Read the tokens. They are not command-line options, which every local user can see."""
        return cls(os.environ.get(ADMIN_TOKEN_VARIABLE), os.environ.get(DECIDE_TOKEN_VARIABLE))

    @property
    def has_tokens(self) -> bool:
        return self.admin_token is not None or self.decide_token is not None

    def check_bind_address(self, host: str) -> None:
        if not self.has_tokens and not _is_loopback(host):
            raise OptimistError(
                f"The host {host!r} is not a loopback address, so serving on it needs a token. "
                f"{_TOKEN_ADVICE}"
            )

    def check_origin(self, headers: Mapping[bytes, bytes]) -> None:
        """Reject cross-origin requests and, without tokens, any that may not be from this host."""
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not self.has_tokens:
            # A proxy on this machine makes every remote client look like a loopback client.
            if proxy_headers := _PROXY_HEADERS.intersection(headers):
                detail = (
                    f"The header {min(proxy_headers).decode().title()} shows that the request came "
                    f"through a proxy, so the service needs a token. {_TOKEN_ADVICE}"
                )
                raise HttpError(403, "forbidden", detail)
            # With DNS rebinding, another site's page reaches loopback under that site's name.
            if not _is_loopback_host_header(host):
                detail = f"Without tokens, the Host header must be localhost. {_TOKEN_ADVICE}"
                raise HttpError(403, "forbidden", detail)
        # For an image or a script, a browser sends Sec-Fetch-Site but no Origin.
        is_cross_origin_subresource = (
            headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
            and headers.get(b"sec-fetch-dest") != b"document"
        )
        has_other_origin = (
            origin is not None and origin.lower().partition(b"://")[2] != host.lower()
        )
        if is_cross_origin_subresource or has_other_origin:
            raise HttpError(403, "forbidden", "Requests from another Origin are not allowed.")

    def check_permission(self, permission: Permission, headers: Mapping[bytes, bytes]) -> None:
        if permission is Permission.OPEN or not self.has_tokens:
            return
        scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
        is_admin_token, is_decide_token = (
            token is not None and hmac.compare_digest(credentials.strip(), token.encode())
            for token in (self.admin_token, self.decide_token)
        )
        if scheme.lower() != b"bearer" or not (is_admin_token or is_decide_token):
            raise HttpError(401, "unauthorized", "Send a valid token: Authorization: Bearer TOKEN.")
        if permission is Permission.ADMINISTER and not is_admin_token:
            detail = f"This route needs {ADMIN_TOKEN_VARIABLE}; got {DECIDE_TOKEN_VARIABLE}."
            raise HttpError(403, "forbidden", detail)


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=16)
def _is_loopback_host_header(header: bytes) -> bool:
    match = re.fullmatch(rb"(?:\[([0-9a-fA-F:]+)\]|([\w.]+))(?::\d+)?", header)
    return match is not None and _is_loopback((match[1] or match[2]).decode())
