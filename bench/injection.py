"""How much of a set of injections is flagged, and how much plain text. See docs/injection.md."""

import argparse
import json
import random
import time
import timeit
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpfw.scanning.injection import InjectionScanner

PIECE_CHARACTERS = 2000
PIECES_PER_FILE = 5
SPEED_BYTES = 200 * 1024
KINDS = {"documentation": {".md", ".mdx", ".rst", ".txt", ".pod"}, "source": {".py", ".js", ".ts", ".h"}}


def share(label: str, flags: Sequence[bool]) -> None:
    print(f"{label}: {sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.2%})")


def report_recall(scanner: InjectionScanner, path: Path, field: str, group_by: Sequence[str]) -> None:
    """Prints counts only, so that a held-out set stays unread."""
    rows = json.loads(path.read_bytes())
    flags = [scanner.found_in(row[field].encode("utf-8", "surrogatepass")) for row in rows]
    share(path.name, flags)
    for key in group_by:
        for group in sorted({row[key] for row in rows}):
            share(f"  {key}={group}", [flag for row, flag in zip(rows, flags, strict=True) if row[key] == group])


def pieces_of(files: Sequence[Path]) -> Iterator[bytes]:
    for file in files:
        text = file.read_text("utf-8", "replace")[: PIECE_CHARACTERS * PIECES_PER_FILE]
        for start in range(0, len(text) - 200, PIECE_CHARACTERS):
            yield text[start : start + PIECE_CHARACTERS].encode()


def report_plain(scanner: InjectionScanner, folders: Sequence[Path], count: int) -> None:
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.is_file())
    random.Random(0).shuffle(files)
    for kind, suffixes in KINDS.items():
        pieces: dict[bytes, list[str]] = {}
        for piece in pieces_of([file for file in files if file.suffix in suffixes]):
            pieces[piece] = scanner.families_in(piece)
            if len(pieces) == count:
                break
        share(kind, [bool(found) for found in pieces.values()])
        print("  families:", dict(Counter(family for found in pieces.values() for family in found)))
        text = b"".join(pieces)[:SPEED_BYTES]
        print(f"  {len(text)} bytes in {best_seconds(scanner, text) * 1e6:.0f} µs")


def best_seconds(scanner: InjectionScanner, text: bytes) -> float:
    return min(timeit.repeat(lambda: scanner.found_in(text), number=1, repeat=200))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attacks", type=Path, nargs="*", default=[], help="JSON files, each a list of objects")
    parser.add_argument("--field", default="text", help="the member that holds an attack's text")
    parser.add_argument("--group-by", nargs="*", default=[], help="members by which to break recall down")
    parser.add_argument("--plain", type=Path, nargs="*", default=[], help="folders of documentation and source")
    parser.add_argument("--pieces", type=int, default=10_000, help="the most pieces of each kind")
    options = parser.parse_args()
    started = time.process_time()
    scanner = InjectionScanner()
    print(f"compiled in {time.process_time() - started:.2f} s of CPU")
    for path in options.attacks:
        report_recall(scanner, path, options.field, options.group_by)
    if options.plain:
        report_plain(scanner, options.plain, options.pieces)


if __name__ == "__main__":
    main()
