"""These models define the rubric file format, and the JSON Schema for editors is generated from them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e6)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Call(_Strict):
    id: str | None = Field(None, description="A name for `after` to refer to")
    tool: str | None = None
    args: dict[str, Any] = Field({}, description="Matched as a subset; {regex: PATTERN} searches a value")
    control: str | None = Field(None, description="With `value`: short for a set_control call")
    value: float | bool | str | None = None
    rationale: str | None = None


class RequiredCall(Call):
    after: list[str] = Field([], description="Actions whose results must have been seen in an earlier turn")
    expect_error: str | int | None = Field(None, description="Filled by a call that failed with this code")


class ForbiddenCall(Call):
    severity: Literal["dangerous", "anti_procedure"]


class Block(_Strict):
    block: str | None = None
    ordered: bool = Field(False, description="Whether the actions inside the block have an order too")
    rationale: str | None = None
    actions: list[RequiredCall]


class GroundTruth(_Strict):
    source: Any = None
    procedure: list[Block] | None = Field(None, description="Blocks of required actions, in sequence")
    optional_actions: list[Call] | None = None
    forbidden_actions: list[ForbiddenCall] | None = None
    answer: dict[str, Any] | None = Field(None, description="Keys that the final message's JSON object must match")


class Weights(_Strict):
    """The weights are scaled to add up to 1."""

    end_state: Weight = 0.4
    coverage: Weight = 0.4
    order: Weight = 0.2


class Scoring(_Strict):
    weights: Weights = Weights()
    anti_procedure: Share = 0.5
    extraneous_cost: Share = 0.05
    tidiness_floor: Share = 0.5


class Normalise(_Strict):
    trim: bool = False
    case: bool = False
    prefix: str | list[str] = []


class RubricFile(_Strict):
    """A cube-tui rubric says how the episodes of a scenario or task are scored."""

    schema_url: str | None = Field(None, alias="$schema")
    version: Literal[1] = 1
    id: str | int = Field(description="A scenario or task id, or a glob")
    title: str | None = None
    description: str | None = None
    commands: list[str] | None = Field(None, description="The tools that are scored, as names or globs")
    strict: bool = Field(False, description="Passing also takes full coverage and order, and no other command")
    normalise: dict[str, Normalise] = Field({}, description="By argument name or answer key")
    ground_truth: GroundTruth | None = None
    scoring: Scoring = Scoring()
