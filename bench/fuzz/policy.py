"""The policy and its test cases. A file loads or gets a `ConfigError`, and a policy that loads can judge a call."""

import asyncio
from contextlib import suppress

from bench import workload
from bench.fuzz.inputs import as_file
from mcpfw.app.offline import empty_catalog, ruleset_of
from mcpfw.chain.ruling import Ruling
from mcpfw.config.files import YamlFile
from mcpfw.policy import lint
from mcpfw.policy.cases import read_cases
from mcpfw.policy.load import policy_from
from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import ANONYMOUS, Call
from mcpfw.util.errors import ConfigError

YAML_WORDS = (
    rb"""{ } [ ] , "" '' &a *a <<: !!set !!binary ~ true 0 -1 1e999 .nan 0x10 2026-07-28 \u0000 \ud800""".split()
)
YAML_WORDS += [b": ", b"- ", b"\n", b"\n  ", b"\r\n", b"\t", b"? ", b"|\n", b" #", b"---\n", b"\xef\xbb\xbf"]
WORDS = YAML_WORDS + b"* ? [!a] a/* ../ file: @ https:// args. && url( pathInside( addresses( report deny allow".split()

_SECTIONS = [
    "default_decision: deny\ntools: {allow: [read_*, notes/search_*], require_approval: [send_*], deny: ['*_command']}",
    "rules:\n  - {id: a, tools: [read_note], when: 'args.lines > 9 && url(args.url).host != \"\"', decision: deny}",
    "argument_constraints: {max_numeric: {lines: 5}, denied_path_patterns: [/etc/*, {pattern: '*.env', except: [a]}]}",
    "flow:\n  untrusted: [fetch]\n  vouch: [{tools: [read_note], fields: [a.b]}]\n"
    "  guard: [{tools: [send_email], to: [to], known: ['*@example.com', 'https://example.com/*'], reads: true}]",
    "resources: {deny: ['file:///etc/*']}\nprotocol_version: [2026-07-28]\nrate_limits: [{tools: [a], per_minute: 3}]",
    "injection_signals: {patterns: ['dis\\s+regard']}\nrefusals: results\noutput: {secrets: redact}",
    "filters: [{name: secrets, mode: report}]\noutput: {limits: [{tools: [read_note], max_bytes: 1000}]}",
    "cases:\n  - {tool: a, arguments: {b: 1}, expect: deny, after: [fetch]}\n"
    "  - {method: resources/read, target: 'note://a', expect: allow}",
]


def seeds() -> list[bytes]:
    return [f'version: "1"\n{section}\n'.encode() for section in _SECTIONS]


def check(data: bytes) -> None:
    path = as_file("policy.yaml", data)
    if b"cases" in data:
        with suppress(ConfigError):
            assert read_cases(path)
        return
    try:
        policy = policy_from(file := YamlFile.read(path))
        ruleset = ruleset_of(policy, empty_catalog())
    except ConfigError:
        return
    lint.warnings(file, policy, {tool["name"]: tool for tool in workload.DAY_TOOLS})
    headers = {name.lower(): value for name, value in workload.HEADERS.items()}
    call, ruling = (
        Call(wirejson.parse(workload.request_body(), wirejson.TRUSTED), "request", headers, ANONYMOUS),
        Ruling(),
    )
    asyncio.run(ruleset.requests.check(call, ruling))
    assert "filter_failed" not in ruling.signals, "a policy that loads made a filter fail"
