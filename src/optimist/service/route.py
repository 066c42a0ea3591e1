"""The request pipeline: authorise, parse the arguments, call the endpoint, record the duration."""

import inspect
from collections.abc import Callable, Coroutine
from time import perf_counter
from typing import Annotated, Any, get_type_hints, override

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import TypeAdapter

from optimist.errors import OptimistError
from optimist.live.names import NAME_PATTERN
from optimist.service import request_parsing
from optimist.service.access import Permission
from optimist.service.models import Error
from optimist.service.responses import HttpError, make_json_response
from optimist.service.service import Service

InjectedService = Annotated[Service, Depends(lambda: None)]
"""The type of an endpoint's `service`, which `ServiceRoute` supplies and OpenAPI omits."""
BanditName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["banner"])]
JsonObject = dict[str, object]

_SECURITY_HEADERS = (
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
)


class ServiceRoute(APIRoute):
    """FastAPI reads the endpoint's signature for OpenAPI, but this class supplies the arguments.

    FastAPI's dependency resolver takes longer than a durable decision does. An endpoint may take
    `service`, `body`, `idempotency_key`, path parameters, and query parameters with defaults.
    """

    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, permission = self.endpoint, Permission(str(self.tags[0]))
        # The name is public, as the metrics' `route` label and the OpenAPI operation id.
        route_name = self.name
        type_hints = get_type_hints(endpoint, include_extras=True)
        body_model = type_hints.get("body")
        accepts_idempotency_key = "idempotency_key" in type_hints
        is_api_route = self.include_in_schema  # a link to a static page may carry any query
        query_adapters: dict[str, TypeAdapter[object]] = {
            name: TypeAdapter(type_hints[name])
            for name, parameter in inspect.signature(endpoint).parameters.items()
            if parameter.default is not parameter.empty and name != "idempotency_key"
        }

        async def call_endpoint(request: Request, service: Service) -> Response:
            scope = request.scope
            headers = dict(scope["headers"])
            service.access_control.check_origin(headers)
            service.access_control.check_permission(permission, headers)
            request_parsing.check_path_encoding(scope["raw_path"])
            arguments = dict(request.path_params, service=service)
            if is_api_route and scope["query_string"]:
                arguments |= request_parsing.parse_query(request, query_adapters)
            if accepts_idempotency_key and (key := headers.get(b"idempotency-key")) is not None:
                arguments["idempotency_key"] = request_parsing.parse_idempotency_key(key)
            if body_model is not None:
                body = await request_parsing.read_body(request, headers)
                arguments["body"] = request_parsing.parse_body(body_model, body)
            result = await endpoint(**arguments)
            return result if isinstance(result, Response) else make_json_response(result)

        async def handle_request(request: Request) -> Response:
            service, start_time = request.app.state.service, perf_counter()
            try:
                response = await call_endpoint(request, service)
            except HttpError as error:
                response = error.to_response()
            except OptimistError as error:
                response = HttpError.from_library_error(error).to_response()
            response.raw_headers += _SECURITY_HEADERS
            histogram = service.metrics.get_duration_histogram(route_name, response.status_code)
            histogram.observe(perf_counter() - start_time)
            return response

        return handle_request


def create_router(permission: Permission) -> APIRouter:
    """Create a router whose routes require `permission`."""
    error_response = {"model": Error, "description": "An error. `code` and `detail` say why."}
    is_open = permission is Permission.OPEN
    return APIRouter(
        route_class=ServiceRoute,
        tags=[permission],
        responses={"4XX": error_response, 422: error_response, 503: error_response},
        dependencies=[] if is_open else [Depends(HTTPBearer(auto_error=False))],
        generate_unique_id_function=lambda route: route.name,
    )
