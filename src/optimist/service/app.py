"""The FastAPI application, and the routes that need no token."""

from functools import cache
from importlib.resources import files

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import Match

from optimist.live import StoreError
from optimist.service import admin_routes, decision_routes
from optimist.service.access import Permission
from optimist.service.responses import HttpError, make_json_response
from optimist.service.route import InjectedService, create_router
from optimist.service.service import Service
from optimist.version import __version__

router = create_router(Permission.OPEN)

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


@router.get("/healthz", name="health")
async def check_health(service: InjectedService) -> dict[str, str]:
    """200 if the store accepts a write, and 503 if not."""
    try:
        await service.health_scheduler.run_on_store(lambda store: store.check_health())
    except StoreError:
        detail = "The store is unavailable; the service's log gives the cause."
        raise HttpError(503, "unavailable", detail) from None
    return {"status": "ok"}


@router.get("/", name="dashboard", include_in_schema=False)
async def get_dashboard_page(service: InjectedService) -> Response:
    return _serve_asset("index.html", "text/html")


@router.get("/dashboard.js", name="script", include_in_schema=False)
async def get_dashboard_script(service: InjectedService) -> Response:
    return _serve_asset("dashboard.js", "text/javascript")


@router.get("/dashboard.css", name="style", include_in_schema=False)
async def get_dashboard_stylesheet(service: InjectedService) -> Response:
    return _serve_asset("dashboard.css", "text/css")


@router.get("/openapi.json", name="openapi", include_in_schema=False)
async def get_openapi_document(service: InjectedService) -> Response:
    return make_json_response(_build_openapi_document())


def create_app(service: Service) -> FastAPI:
    app = _create_unbound_app()
    app.state.service = service
    return app


def _serve_asset(file_name: str, media_type: str) -> Response:
    content = files(__package__).joinpath("dashboard", file_name).read_bytes()
    headers = {"Content-Security-Policy": _CONTENT_SECURITY_POLICY}
    return Response(content, headers=headers, media_type=media_type)


@cache
def _build_openapi_document() -> dict[str, object]:
    return _create_unbound_app().openapi()


def _create_unbound_app() -> FastAPI:
    # FastAPI's documentation pages load scripts from the internet; openapi_url=None disables them.
    return FastAPI(
        title="Optimist",
        version=__version__,
        description="Bandit decisions and rewards. A 2xx means that the change is on disk.",
        routes=[*decision_routes.router.routes, *admin_routes.router.routes, *router.routes],
        exception_handlers={HTTPException: _handle_routing_error},
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False},
    )


async def _handle_routing_error(request: Request, error: HTTPException) -> Response:
    response = HttpError(error.status_code, "unknown_route", f"{error.detail}.").to_response()
    if error.status_code == 405:
        response.headers["Allow"] = ", ".join(_find_allowed_methods(request))
    return response


def _find_allowed_methods(request: Request) -> list[str]:
    """Return the methods of every route for the path. FastAPI lists only the first route's."""
    methods = {
        method
        for route in request.app.routes
        if route.matches(request.scope)[0] is not Match.NONE
        for method in route.methods
    }
    if "GET" in methods:
        methods.add("HEAD")  # FastAPI serves HEAD from the GET route
    return sorted(methods)
