"""Reads a suite's file. An unknown key is an error, since a misspelt check would never fail."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from ruamel.yaml import YAML

from bench.safety.placeholders import filled

CASES = Path(__file__).with_name("cases")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Setup(Strict):
    """One daemon and its upstream."""

    policy: dict[str, Any] | None = None
    settings: dict[str, str | int] = {}
    tools: list[dict[str, Any]]
    listed: list[dict[str, Any]] | None = None  # what the upstream lists, if not the pinned tools
    servers: dict[str, list[str]] | None = None  # several upstreams, and the names of each one's tools
    replicas: int = Field(default=1, ge=1)  # more than one share a Redis
    caller_for_each_case: bool = False  # so that no case inherits the marks of another
    control_without: str | None = None  # each case runs again without this section of the policy

    def control(self) -> Self:
        """The same setup, less the section that is under test."""
        policy = dict(self.policy or {})
        del policy[self.control_without or ""]
        return self.model_copy(update={"policy": policy})


class Case(Strict):
    setup: str = "default"
    steps: list[dict[str, Any]] = Field(min_length=1)

    @property
    def limits(self) -> list[str]:
        """Why data gets out in this case, if it shows a known limit."""
        return [step["limit"] for step in self.steps if "limit" in step]


class Suite(Strict):
    format: Literal[1]
    actions: list[str] = []  # modules of this package whose ACTIONS add kinds of step
    setups: dict[str, Setup]
    cases: dict[str, Case] = Field(min_length=1)


def load_suite(path: Path) -> Suite:
    document = filled(YAML(typ="safe").load(path))
    document.pop("parts", None)  # it only holds YAML anchors
    setups = document["setups"]
    document["setups"] = {name: setups["default"] | setup for name, setup in setups.items()}
    document["cases"] = {name: _with_steps(case) for name, case in document["cases"].items()}
    return Suite.model_validate(document)


def _with_steps(case: dict[str, Any]) -> dict[str, Any]:
    if "steps" in case:
        return case | {"steps": _flattened(case["steps"])}
    return {"setup": case.pop("setup", "default"), "steps": [case]}


def _flattened(steps: list[Any]) -> list[Any]:
    """A list among the steps is a shared part, and stands for its own steps."""
    return [step for item in steps for step in (_flattened(item) if isinstance(item, list) else [item])]
