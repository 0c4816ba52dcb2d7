"""How well the drafts of `mcpfw init` tell reads from writes, on labelled tool lists. See docs/profiles.md."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpfw.policy.drafting.profiles import PROFILES
from mcpfw.policy.drafting.roles import role_of
from mcpfw.policy.drafting.text_arguments import text_arguments
from mcpfw.policy.model import Decision
from mcpfw.util.text import visible

LABELS_SUFFIX = ".labels.json"
TOOL_LABELS = ("reads", "fetches", "writes")


class Sample(NamedTuple):
    server: str
    tool: dict[str, Any]
    label: str
    places: dict[str, str]  # "text" or "path", for the places that are labelled

    def __str__(self) -> str:
        return visible(f"{self.server}/{self.tool['name']}")


def read_samples(folder: Path) -> Iterator[Sample]:
    for path in sorted(folder.glob("*.json")):
        if path.name.endswith(LABELS_SUFFIX):
            continue
        labels = json.loads(path.with_name(path.stem + LABELS_SUFFIX).read_bytes())
        for tool in json.loads(path.read_bytes())["tools"]:
            label = labels["tools"].get(tool["name"])
            if label not in TOOL_LABELS:
                raise ValueError(f"{path.stem}/{tool['name']!r} needs one of the labels {', '.join(TOOL_LABELS)}")
            yield Sample(path.stem, tool, label, labels.get("places", {}).get(tool["name"], {}))


def report_draft(title: str, samples: Sequence[Sample], rulings: Sequence[tuple[Decision, str]]) -> None:
    judged = list(zip(samples, rulings, strict=True))
    print(title)
    for heading, labels in (
        ("reads allowed", ("reads", "fetches")),
        ("reads allowed, without those that fetch a URL", ("reads",)),
        ("writes allowed", ("writes",)),
    ):
        allowed = [decision is Decision.ALLOW for sample, (decision, _) in judged if sample.label in labels]
        print(f"  {heading}: {sum(allowed)} of {len(allowed)} ({sum(allowed) / max(len(allowed), 1):.1%})")
    for sample, (decision, note) in judged:
        if (decision is Decision.ALLOW) == (sample.label == "writes"):
            print(f"    {sample} {sample.label}, but got {decision}" + (f": {note}" if note else ""))


def report_flow(samples: Sequence[Sample]) -> None:
    """The labels do not say which writes are local, so a person must read the second list."""
    roles = [(sample, role_of(sample.tool, sample.server)) for sample in samples]
    lists = {
        "also allowed, behind a guard": [sample for sample, role in roles if role.urls],
        "writes with no guard": [sample for sample, role in roles if sample.label == "writes" and not role.guard],
    }
    print("flow control")
    for heading, found in lists.items():
        print(f"  {heading}: {len(found)}")
        for sample in found:
            print(f"    {sample} {sample.label}")


def report_text(samples: Sequence[Sample]) -> None:
    listed = [(sample, place) for sample in samples for place in text_arguments(sample.tool)]
    print(f"text arguments\n  places listed: {len(listed)}")
    for heading, label in (("can be a path", "path"), ("not labelled", None)):
        misses = [(sample, place) for sample, place in listed if sample.places.get(place) == label]
        print(f"  {heading}: {len(misses)}")
        for sample, place in misses:
            print(f"    {sample} {place}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds SERVER.json and SERVER{LABELS_SUFFIX} for each server")
    folder = parser.parse_args(arguments).folder
    try:
        samples = list(read_samples(folder))
    except KeyError as error:
        parser.error(f"a file in {folder} lacks the key {error}")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if not samples:
        parser.error(f"{folder} holds no tool list")
    print(f"{len({sample.server for sample in samples})} servers, {len(samples)} tools")
    for name, profile in PROFILES.items():
        report_draft(f"{name} draft", samples, [profile.judge(sample.tool) for sample in samples])
    report_flow(samples)
    report_text(samples)


if __name__ == "__main__":
    main()
