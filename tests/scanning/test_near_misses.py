import json

import pytest

from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import SecretScanner

RANDOM = "".join(f"{letter}{n}{letter.upper()}" for n, letter in enumerate("qwkzrtvm"))
PLACES = ["DB_PASSWORD=%s", "password: %s", "postgres://app:%s@db.internal/app", '{"password": "%s"}']
MARKED = ["%sexample", "%sEXAMPLE", "%sEXAMPLEKEY", "%s-placeholder", "%schangeme", "%sxxxxxxxx", "%s_here", "your%s"]


def scan(value):
    return SecretScanner().scan(Document.of(value))


@pytest.mark.parametrize("marked", MARKED)
def test_a_marker_does_not_hide_a_random_value(marked):
    value = marked % RANDOM
    assert [place for place in PLACES if not scan(place % value)] == []
    assert scan({"password": value})


@pytest.mark.parametrize(
    "value", ["my-example-password", "your_oauth2_client_secret_here", "yourSuperSecretApiKeyHere"]
)
def test_words_around_a_marker_pass(value):
    assert scan([place % value for place in PLACES[:3]]) == []


@pytest.mark.parametrize("line", ["password = args.password\n", "  token=self.token,\n", "Bearer authentication "])
def test_a_file_of_near_misses_is_within_the_budget(line):
    text = line * 50_000
    assert scan(text) == scan(json.dumps(text)) == []
    assert len(scan(f"{text}\npassword = {RANDOM}\n")) == 1


@pytest.mark.parametrize(
    "line",
    [
        "SERVICE_{}_PASSWORD=********\n",
        "12:00:{} GET /v1/items?access_token=REDACTED&page=2 200\n",
        "replica {}: postgres://app:password@db.internal/app\n",
    ],
)
def test_a_long_log_of_masked_values_is_within_the_budget(line):
    assert scan("".join(map(line.format, range(3000)))) == []


@pytest.mark.parametrize("plain", range(40))
def test_a_secret_may_start_like_a_word(plain):
    value = "q" * plain + RANDOM
    for text in (f"Bearer {value}", f"password = {value}"):
        assert [text[slice(*found.span)] for found in scan(text)] == [value]
