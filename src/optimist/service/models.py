"""The request and response bodies, as OpenAPI shows them."""

from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    RootModel,
    create_model,
    model_validator,
)
from pydantic_core import PydanticCustomError

from optimist.errors import OptimistError
from optimist.live.names import MAX_TEXT_LENGTH
from optimist.live.settings import DECLARATIONS, DEFAULT_POLICY, SettingDeclaration

MAX_BODY_BYTES = 8 << 20
MAX_ARM_COUNT = 100_000
MAX_BATCH_SIZE = 10_000
MAX_SCORE_COUNT = 1_000_000
"""A batch with `among` scores each of those arms for each decision."""


def _merge_union_errors(union_type: object, handler: GetCoreSchemaHandler) -> Any:
    """Make a union report one validation error, not one per member."""
    return {
        **handler(union_type),
        "custom_error_type": "type",
        "custom_error_message": "Input should be text or a number",
    }


def _convert_whole_float(value: object) -> object:
    """JSON has one number type, so 2.0 and 1e6 are integers. From 2**53 a float may be rounded."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def _convert_boolean(value: object) -> object:
    return float(value) if isinstance(value, bool) else value


# This follows any `Field` with bounds, or the JSON schema would not show them.
AcceptWholeFloat = BeforeValidator(_convert_whole_float)
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_LENGTH)]
Label = Annotated[str | int, GetPydanticSchema(_merge_union_errors), AcceptWholeFloat]
Arms = Annotated[list[Label], Field(min_length=1, max_length=MAX_ARM_COUNT, fail_fast=True)]
RequestKey = Annotated[
    Text | None, Field(description="A retry with the same key gets the same response.")
]


class RequestModel(BaseModel):
    max_token_count: ClassVar[int] = MAX_ARM_COUNT + 1_000
    """The limit on a body's JSON keys and values, which is checked before it is parsed."""


class StrictRequestModel(RequestModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _keep_first_unknown_key(cls, data: object) -> object:
        """Pydantic builds an error of about 1 kB per unknown key, and only one is reported."""
        fields = cls.__pydantic_fields__
        if not isinstance(data, dict) or len(data) <= len(fields):
            return data
        unknown_key = next(key for key in data if key not in fields)
        return {key: data[key] for key in (*fields, unknown_key) if key in data}


def _declare_setting_field(name: str, declaration: SettingDeclaration) -> tuple[object, object]:
    """Return the type and default of a field that its declaration validates."""

    def validate_value(value: object) -> object:
        try:
            declaration.parse(name, value)
        except OptimistError as error:
            raise PydanticCustomError(
                "invalid", "{cause}", {"cause": str(error).rstrip(".")}
            ) from None
        return value

    metadata = [
        Field(description=declaration.description),
        AcceptWholeFloat,
        AfterValidator(validate_value),
    ]
    if declaration.json_type == float | str:
        metadata.insert(0, GetPydanticSchema(_merge_union_errors))
    return Annotated[declaration.json_type, *metadata], declaration.default


_SETTING_FIELDS: dict[str, Any] = {
    name: _declare_setting_field(name, declaration) for name, declaration in DECLARATIONS.items()
}
_SettingFields: Any = create_model("SettingFields", __base__=StrictRequestModel, **_SETTING_FIELDS)


class NewBandit(_SettingFields):  # type: ignore[misc]
    # Per arm: its label and, in `warm_start`, a key, a list and up to five numbers.
    max_token_count = 8 * MAX_ARM_COUNT + 1_000

    arms: Arms
    policy: Annotated[Text, Field(description="A built-in policy.", examples=["ucb1"])] = (
        DEFAULT_POLICY
    )
    warm_start: Annotated[
        Annotated[
            dict[str, Annotated[list[float], Field(min_length=2, max_length=5)]],
            Field(max_length=MAX_ARM_COUNT, fail_fast=True),
        ]
        | None,
        Field(description="Each arm's past [pulls, mean, variance]."),
    ] = None


class DecisionRequest(StrictRequestModel):
    unit: Annotated[
        Label | None, Field(description="A unit gets the same decision until that expires.")
    ] = None
    among: Arms | None = None
    request: RequestKey = None


class DecisionBatchRequest(StrictRequestModel):
    count: Annotated[int, Field(ge=1, le=MAX_BATCH_SIZE), AcceptWholeFloat]
    among: Arms | None = None
    request: RequestKey = None


class Reward(StrictRequestModel):
    reward: Annotated[
        float,
        BeforeValidator(_convert_boolean, json_schema_input_type=float | bool),
        Field(description="A number; true is 1 and false is 0."),
    ]


class IdentifiedReward(Reward):
    id: Text


class RewardBatch(StrictRequestModel):
    rewards: Annotated[list[IdentifiedReward], Field(max_length=MAX_BATCH_SIZE, fail_fast=True)]
    partial: Annotated[bool, Field(description="Record the rest if some are rejected.")] = False


class Observation(Reward):
    arm: Label
    request: RequestKey = None


class ExportedState(RootModel[dict[str, Any]], RequestModel):
    """A bandit in the format optimist-bandit."""

    max_token_count = MAX_BODY_BYTES


# Endpoints return plain dictionaries. These classes only describe them in OpenAPI.


class Error(BaseModel):
    code: str
    detail: str
    field: str | None


class Decision(BaseModel):
    id: str
    arm: Label
    probability: float | None


class DecisionBatch(BaseModel):
    decisions: list[Decision]


class RejectedReward(Error):
    id: str


class RewardBatchResult(BaseModel):
    accepted: int
    refused: list[RejectedReward]


class Settings(BaseModel):
    name: str
    policy: str
    reward_range: list[float | None]
    minimize: bool
    horizon: int | None
    floor: float
    expire_after: float
    silence: float | None
    seed: int


class ArmStatus(BaseModel):
    """A value that is unknown or infinite is null."""

    arm: Label
    active: bool
    pulls: int
    mean: float | None
    pending: int
    expired: int
    index: float | None
    lower: float | None
    upper: float | None


class Status(Settings):
    confidence: float
    pulls: int
    pending: int
    arm_count: int
    best_arm: Label
    winner: Label | None
    arms: list[ArmStatus]


class BanditListItem(BaseModel):
    name: str


class BanditList(BaseModel):
    bandits: list[BanditListItem]


class ArmShare(BaseModel):
    arm: Label
    share: float


class TrafficPeriod(BaseModel):
    time: float
    decisions: int
    arms: list[ArmShare]


class Traffic(BaseModel):
    periods: list[TrafficPeriod]
