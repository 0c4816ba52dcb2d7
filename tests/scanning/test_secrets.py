import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.protocol.errors import TOO_COMPLEX, InspectionError
from mcpfw.protocol.wirejson import SEPARATOR, Document, utf8
from mcpfw.scanning.secrets import SecretScanner
from tests.scanning.samples import SAMPLES
from tests.support.credentials import github_token, jwt_credential, noise, private_key


def scan(value):
    return SecretScanner().scan(Document.of(value))


def signals(value):
    return {finding.signal for finding in scan(value)}


def escaped(text):
    return "".join(f"\\u{ord(letter):04x}" for letter in text)


def quoted(value, levels):
    return quoted(json.dumps({"body": value}), levels - 1) if levels else value


WRAPPINGS = {
    "plain": lambda text: text,
    "prose": lambda text: f"Né \ud83d, it is ({text}).",
    "key": lambda text: {text: 1},
    "after an escaped newline": lambda text: json.dumps(f"line\n{text}"),
    "after an escaped letter": lambda text: json.dumps(f"«{text}»"),
    "coloured": lambda text: f"\x1b[31m{text}\x1b[0m",
    "removed in a diff": lambda text: f"@@\n-{text}",
    "three levels": lambda text: quoted(text, 3),
    "escaped": escaped,
    "escaped, then quoted": lambda text: quoted(escaped(text), 2),
    "escaped twice": lambda text: escaped(escaped(text)),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_samples_that_match(wrapping):
    def found(text):
        return {finding.detector for finding in scan(WRAPPINGS[wrapping](text))}

    assert [sample for sample in SAMPLES if sample.detector not in found(sample.text)] == []


FORMS = {
    "value": lambda value: value,
    "text": json.dumps,
    "indented, three levels": lambda value: quoted(json.dumps(value, indent=2), 2),
    "cut off amid prose": lambda value: "It said: " + json.dumps(value).rstrip('"]}'),
}
NAMES = ["access_token", "refreshToken", "X-API-KEY", "private.key", "Authorization", "DB_PASSWORD", "client secret"]
SECRETS = [
    *({name: noise(12)} for name in NAMES),
    {"password": "correct horse battery staple"},
    {"password": '"quoted\\'},
    {"password": 123456},
    {"api_keys": [None, noise(20)]},
    {"secret": {"type": "string", "value": "hunter"}},
    {"secret": {"name": "db", "stages": {"prod": noise(20)}}},
    {"password": {"properties": {"password": "hunter"}}},
]
HARMLESS = [
    *({"password": value} for value in (None, True, 0, "", "***", "${DB_PASSWORD}", "<yours>", "[REDACTED]", [], {})),
    {"next_page_token": noise(24), "progressToken": noise(12), "max_tokens": 4096, "authorName": "Anonymous"},
    {"secretary": "Ann", "password_policy": "strict"},
    {"password": {"type": "string", "maxLength": 4096, "examples": [noise(12)]}, "build": noise(12)},
    {"password": "Password", "api_key": "The key of your account", "authorization": "Bearer {{token}}"},
    {"secret": {"secretName": "tls-2024a", "optional": False}},
    {"@inquirer/password": "^4.0.1"},
]


@pytest.mark.parametrize("form", FORMS)
def test_values_under_sensitive_keys(form):
    assert [value for value in SECRETS if signals(FORMS[form](value)) != {"sensitive_key"}] == []
    assert [value for value in HARMLESS if signals(FORMS[form](value))] == []


@pytest.mark.parametrize("part", ["result", "params"])
@pytest.mark.parametrize("name", ["requestState", "nextCursor", "cursor"])
def test_only_the_protocols_own_values_may_be_a_jwt(part, name):
    token = jwt_credential()
    assert scan({part: {name: token}}) == []
    assert [found.path for found in scan({part: {name: token, "data": {name: token}}})] == [(part, "data", name)]
    assert signals({part: {name: github_token()}}) == {"github_token"}


def test_a_private_key_as_a_list_of_lines():
    assert [(found.signal, found.path) for found in scan(private_key().splitlines())] == [("private_key", (0,))]


def test_a_match_does_not_join_two_strings():
    assert scan(["Bearer", noise(40), '"password":', '"x1"', '"secret": "', "word"]) == []


NOISE = st.lists(st.sampled_from(["é", "\0", SEPARATOR, "\ud83d", r"\u0041", "word", " "])).map("".join)


@settings(derandomize=True, deadline=None)
@given(NOISE, NOISE, st.sampled_from([github_token(), escaped(github_token())]), st.booleans())
def test_the_place_is_exact(other, before, token, in_key):
    holder = f"{before} {token} {other}"
    [found] = scan({other: other, "rows": [other, {holder: 1} if in_key else holder]})
    assert (found.path, found.in_key) == (("rows", 1, holder) if in_key else ("rows", 1), in_key)
    assert utf8(holder)[slice(*found.span)] == token.encode()


def test_text_that_is_not_json():
    [found] = SecretScanner().scan_text(b"\xff: " + github_token().encode())
    assert (found.signal, found.path) == ("github_token", ())


def test_remembered_keys_hide_nothing():
    scanner = SecretScanner()
    for batch in range(4):
        keys = {f"{batch}-{n}": 0 for n in range(3000)}
        assert scanner.scan(Document.of({**keys, "password": None})) == []
        assert [found.path for found in scanner.scan(Document.of({"password": "hunter2"}))] == [("password",)]


@pytest.mark.parametrize(
    "text",
    [
        '"secret":"",' * 50_000,
        '"secret":[' * 50_000,
        " sk-" + "-" * 20 + (".sk-" + "-" * 20) * 50_000,
        "\\" + "u005c" * 20,
    ],
    ids=["empty members", "open lists", "near misses", "escapes in escapes"],
)
def test_work_past_the_budget_is_refused(text):
    with pytest.raises(InspectionError, match=TOO_COMPLEX):
        scan(text)


def test_deep_values_under_a_sensitive_key_are_paid_for():
    value = ["x1"] * 9000
    for level in range(28):
        value = {f"level {level}": value}
    with pytest.raises(InspectionError, match=TOO_COMPLEX):
        scan({"secret": value})


def test_many_masked_rows_are_within_the_budget():
    assert scan(json.dumps([{"user": f"user {n}", "password": "***"} for n in range(6000)])) == []


def test_threads_share_a_scanner():
    scanner, text = SecretScanner(), f"{github_token()} {'x ' * 500}".encode() * 100
    with ThreadPoolExecutor(4) as pool:
        assert {len(found) for found in pool.map(scanner.scan_text, [text] * 40)} == {100}
