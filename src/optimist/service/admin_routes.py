"""The routes that create, inspect, change, export and import bandits."""

import asyncio
from collections.abc import Generator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from optimist.live import Bandit, Conflict, StoreError, UnknownBandit
from optimist.live.names import parse_bandit_name
from optimist.service import metrics, models
from optimist.service.access import Permission
from optimist.service.responses import HttpError
from optimist.service.route import BanditName, InjectedService, JsonObject, create_router
from optimist.storage.store import Store

router = create_router(Permission.ADMINISTER)

_MAX_BANDITS_IN_METRICS = 1_000
_HISTORY_CHUNK_BYTES = 1 << 20
_HISTORY_MEDIA_TYPES = frozendict(csv="text/csv", parquet="application/vnd.apache.parquet")


@router.get("/bandits", response_model=models.BanditList)
async def list_bandits(service: InjectedService) -> JsonObject:
    names = await service.admin_scheduler.run_on_store(Store.list_bandits)
    return {"bandits": [{"name": name} for name in names]}


@router.put("/bandits/{name}", name="create", response_model=models.Settings)
async def create_bandit(
    service: InjectedService, name: BanditName, body: models.NewBandit
) -> JsonObject:
    """Create a bandit. Repeating the request is harmless; other settings are a conflict."""
    arguments = body.model_dump(exclude_unset=True)
    bandit = await service.admin_scheduler.run_on_store(
        lambda store: Bandit(**arguments, store=store, name=name), name
    )
    return {"name": name, **bandit.settings.to_dict()}


@router.get("/bandits/{name}", name="status", response_model=models.Status)
async def get_status(
    service: InjectedService,
    name: BanditName,
    confidence: Annotated[float, Query(gt=0, lt=1)] = 0.95,
    limit: Annotated[int | None, Query(ge=1, description="Only the most played arms.")] = None,
) -> JsonObject:
    """Each arm's statistics and confidence interval, and the winner if one is established."""
    return await service.admin_scheduler.run_on_bandit(
        name, lambda bandit: bandit.status(confidence).to_dict(limit)
    )


@router.delete("/bandits/{name}", name="delete", status_code=204)
async def delete_bandit(service: InjectedService, name: BanditName) -> Response:
    """Delete a bandit with all its history."""
    await service.admin_scheduler.run_on_store(
        lambda store: store.delete_bandit(parse_bandit_name(name)), name
    )
    return Response(status_code=204)


@router.put("/bandits/{name}/arms/{arm:path}", status_code=204)
async def add_arm(service: InjectedService, name: BanditName, arm: str) -> Response:
    """Add an arm, or reactivate a retired one."""
    await service.decision_scheduler.run_on_bandit(name, lambda bandit: bandit.add_arm(arm))
    return Response(status_code=204)


@router.delete("/bandits/{name}/arms/{arm:path}", status_code=204)
async def retire_arm(service: InjectedService, name: BanditName, arm: str) -> Response:
    """Stop choosing an arm. Rewards for its earlier decisions are still recorded."""
    await service.decision_scheduler.run_on_bandit(name, lambda bandit: bandit.retire_arm(arm))
    return Response(status_code=204)


@router.get("/bandits/{name}/traffic", name="traffic", response_model=models.Traffic)
async def get_traffic(service: InjectedService, name: BanditName) -> JsonObject:
    """The arms' shares of the decisions over time, from a sample of the history."""
    return {"periods": await service.admin_scheduler.run_on_bandit(name, Bandit.traffic)}


@router.get(
    "/bandits/{name}/history",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _HISTORY_MEDIA_TYPES.values()}}},
)
async def export_history(
    service: InjectedService, name: BanditName, format: Literal["csv", "parquet"] = "csv"
) -> Response:
    """Every decision, with its time, arm, reward and probability."""

    def generate_chunks() -> Generator[bytes]:
        with TemporaryDirectory() as directory:
            with Bandit(store=service.store_location, name=name) as bandit:
                path = bandit.export_history(Path(directory, f"history.{format}"))
            with path.open("rb") as file:
                while chunk := file.read(_HISTORY_CHUNK_BYTES):
                    yield chunk

    # An export may take minutes, so it has its own thread and connection. The file is complete
    # before the response starts, so that a failure gets an error status.
    chunks = generate_chunks()
    first_chunk = await asyncio.to_thread(next, chunks)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(
        chain([first_chunk], chunks), headers=headers, media_type=_HISTORY_MEDIA_TYPES[format]
    )


@router.get("/bandits/{name}/state", response_model=models.ExportedState)
async def export_state(service: InjectedService, name: BanditName) -> Response:
    """The bandit as one JSON document, from which it can be recreated."""
    document = await service.admin_scheduler.run_on_bandit(name, Bandit.export_state)
    return Response(document, media_type="application/json")


@router.put("/bandits/{name}/state", response_model=models.Settings)
async def import_state(
    service: InjectedService, name: BanditName, body: models.ExportedState
) -> JsonObject:
    """Create a bandit from an exported state."""
    bandit = await service.admin_scheduler.run_on_store(
        lambda store: Bandit.import_state(body.root, store=store, name=name), name
    )
    return {"name": name, **bandit.settings.to_dict()}


@router.get("/metrics", name="prometheus_metrics", response_class=PlainTextResponse)
async def get_metrics(service: InjectedService) -> Response:
    scheduler = service.admin_scheduler
    counts_by_bandit = {}
    # The process's metrics matter most when the store is unavailable, so they are always served.
    with suppress(StoreError, HttpError):
        for name in (await scheduler.run_on_store(Store.list_bandits))[:_MAX_BANDITS_IN_METRICS]:
            with suppress(Conflict, UnknownBandit):
                counts_by_bandit[name] = await scheduler.run_on_bandit(name, Bandit.get_counts)
    return Response(service.metrics.render_text(counts_by_bandit), media_type=metrics.MEDIA_TYPE)
