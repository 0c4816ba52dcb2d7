"""Coverage-guided fuzzing of the project's parsers: `python -m bench.fuzz`.

A target is a module with `seeds()`, `WORDS` for the fuzzer's dictionary, and `check(data)`, which raises when a parser
gives neither a verdict nor its declared error, or breaks a stated property.
"""

TARGETS = (
    *("wire", "pieces", "replies", "lines", "headers", "scanners", "paths", "destinations"),  # traffic
    *("policy", "catalog", "settings", "clients"),  # files
)
