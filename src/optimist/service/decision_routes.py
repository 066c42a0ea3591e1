"""The routes that make decisions and record rewards."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Header

from optimist.live import Bandit, Conflict, Decision
from optimist.service import models
from optimist.service.access import Permission
from optimist.service.responses import HttpError
from optimist.service.route import BanditName, InjectedService, JsonObject, create_router

router = create_router(Permission.DECIDE)

IdempotencyKey = Annotated[str | None, Header(description="The same as `request` in the body.")]


@router.post("/bandits/{name}/decisions", name="select", response_model=models.Decision)
async def select_arm(
    service: InjectedService,
    name: BanditName,
    body: models.DecisionRequest,
    idempotency_key: IdempotencyKey = None,
) -> JsonObject:
    """Choose an arm."""

    def make_decision(bandit: Bandit, request_key: str | None) -> Decision:
        return bandit.select(body.unit, body.among, request=request_key)

    operation = _bind_request_key(make_decision, body.request, idempotency_key)
    return _format_decision(await service.decision_scheduler.run_on_bandit(name, operation))


@router.put(
    "/bandits/{name}/decisions/{id}/reward", name="reward", response_model=models.IdentifiedReward
)
async def record_reward(
    service: InjectedService, name: BanditName, id: str, body: models.Reward
) -> JsonObject:
    """Report a decision's reward. Repeating the same one changes nothing."""
    await service.decision_scheduler.run_on_bandit(
        name, lambda bandit: bandit.reward(id, body.reward), decision_id=id
    )
    return {"id": id, "reward": body.reward}


@router.post(
    "/bandits/{name}/decisions/batch", name="select_many", response_model=models.DecisionBatch
)
async def select_arms(
    service: InjectedService,
    name: BanditName,
    body: models.DecisionBatchRequest,
    idempotency_key: IdempotencyKey = None,
) -> JsonObject:
    """Make several decisions. Each counts as pending for the next."""
    score_count = body.count * len(body.among or ())
    if score_count > models.MAX_SCORE_COUNT:
        detail = (
            f"count times the length of among must be at most {models.MAX_SCORE_COUNT:,}; "
            f"got {score_count:,}."
        )
        raise HttpError(422, "invalid", detail, "count")

    def make_decisions(bandit: Bandit, request_key: str | None) -> list[Decision]:
        return bandit.select_many(body.count, body.among, request=request_key)

    operation = _bind_request_key(make_decisions, body.request, idempotency_key)
    decisions = await service.decision_scheduler.run_on_bandit(name, operation, body.count)
    return {"decisions": [_format_decision(decision) for decision in decisions]}


@router.post("/bandits/{name}/rewards", name="reward_many", response_model=models.RewardBatchResult)
async def record_rewards(
    service: InjectedService, name: BanditName, body: models.RewardBatch
) -> JsonObject:
    """Report several rewards: all or none, unless `partial` is set."""
    pairs = [(item.id, item.reward) for item in body.rewards]
    errors = await service.decision_scheduler.run_on_bandit(
        name, lambda bandit: bandit.reward_many(pairs, partial=body.partial), len(pairs)
    )
    rejected_rewards = [
        {"id": body.rewards[index].id, **HttpError.from_library_error(error).body}
        for index, error in errors.items()
    ]
    return {"accepted": len(pairs) - len(rejected_rewards), "refused": rejected_rewards}


@router.post("/bandits/{name}/observations", name="observe", response_model=models.Observation)
async def record_observation(
    service: InjectedService,
    name: BanditName,
    body: models.Observation,
    idempotency_key: IdempotencyKey = None,
) -> JsonObject:
    """Learn from a pull that was chosen elsewhere."""

    def observe_pull(bandit: Bandit, request_key: str | None) -> None:
        bandit.observe(body.arm, body.reward, request=request_key)

    operation = _bind_request_key(observe_pull, body.request, idempotency_key)
    await service.decision_scheduler.run_on_bandit(name, operation)
    return body.model_dump()


def _bind_request_key[Result](
    operation: Callable[[Bandit, str | None], Result], body_key: str | None, header_key: str | None
) -> Callable[[Bandit], Result]:
    """Bind `operation` to the key from the body's `request` or the Idempotency-Key header."""
    if header_key is None:
        return lambda bandit: operation(bandit, body_key)
    if body_key not in (None, header_key):
        detail = "request differs from the Idempotency-Key header."
        raise HttpError(422, "invalid", detail, "request")

    def run_with_header_key(bandit: Bandit) -> Result:
        try:
            return operation(bandit, header_key)
        except Conflict as error:
            # The key was used for another request: 422 in the header's IETF draft, not 409.
            raise HttpError(422, "invalid", str(error), "Idempotency-Key") from None

    return run_with_header_key


def _format_decision(decision: Decision) -> JsonObject:
    return {"id": decision.id, "arm": decision.arm, "probability": decision.probability}
