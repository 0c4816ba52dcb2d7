"""Reads a suite's file. An unknown key is an error, since a misspelt check would never fail."""

from pathlib import Path
from typing import Any, Literal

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


class Case(Strict):
    setup: str = "default"
    steps: list[dict[str, Any]] = Field(min_length=1)


class Suite(Strict):
    format: Literal[1]
    actions: list[str] = []  # modules of this package whose ACTIONS add kinds of step
    setups: dict[str, Setup]
    cases: dict[str, Case] = Field(min_length=1)


def load_suite(path: Path) -> Suite:
    document = filled(YAML(typ="safe").load(path))
    setups = document["setups"]
    document["setups"] = {name: setups["default"] | setup for name, setup in setups.items()}
    document["cases"] = {name: _with_steps(case) for name, case in document["cases"].items()}
    return Suite.model_validate(document)


def _with_steps(case: dict[str, Any]) -> dict[str, Any]:
    if "steps" in case:
        return case
    return {"setup": case.pop("setup", "default"), "steps": [case]}
