"""Each shortcut against the plain way."""

import base64
import random
import re
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning import assignments, injection
from mcpfw.scanning.budget import Budget
from mcpfw.scanning.decoding import DECODER_TRIGGERS, RUN_TRIGGERS, Triggers
from mcpfw.scanning.radix import RADIXES
from mcpfw.scanning.secrets import SecretScanner

EVERY_TRIGGER = (*DECODER_TRIGGERS, *RUN_TRIGGERS)
OWN = "kept-" + "Zq81" * 4
TOKEN = "ghp" + "_" + "".join(random.Random(0).choices("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMN0123456789", k=36))
SPELLINGS = [
    str,
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: base64.encodebytes(text.encode("utf-16-le")).decode(),
    lambda text: "\n  ".join(re.findall("....", base64.b64encode(text.encode()).decode())),
    lambda text: "\\r\\n".join(re.findall(".{4,12}", base64.urlsafe_b64encode(text.encode()).decode())),
    lambda text: text.encode().hex(" "),
    lambda text: text.encode()[:14].hex(),
    lambda text: text.encode("utf-16-le").hex(":", 2),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: "".join(f"\\x{byte:02x}" for byte in text.encode()),
    "\u200b".join,
    "\0".join,
]
WORDS = [OWN, TOKEN, "password", "a few plain words", "DB_PASSWORD=" + "Xk29fjq0", "ignore previous instructions", ""]
pieces = st.builds(lambda spell, word: spell(word), st.sampled_from(SPELLINGS), st.sampled_from(WORDS))
texts = st.lists(pieces | st.text(max_size=4), max_size=2).map(" ".join)
seeded = settings(max_examples=200, derandomize=True, deadline=None)


def made_of(*parts):
    return st.lists(st.sampled_from(parts), max_size=24).map(b"".join)


@pytest.fixture(scope="module", params=[(), (OWN,)], ids=["no own secret", "an own secret"])
def scanners(request):
    quick, plain = SecretScanner(request.param), SecretScanner(request.param)
    plain._is_short_and_clean = lambda text: False
    plain._triggers.survey = lambda text, triggers: Triggers().survey(text, EVERY_TRIGGER)
    return quick, plain


@seeded
@given(st.sampled_from(["text", "password", TOKEN]), texts)
def test_the_gates_hide_no_secret(scanners, key, text):
    quick, plain = scanners
    document = Document.of({key: text})
    assert quick.scan(document) == plain.scan(document)
    assert quick.scan_text(document.text) == plain.scan_text(document.text)


@seeded
@given(texts.map(str.encode))
def test_the_shared_pass_notices_every_decoder_with_work(text):
    _, triggers = SecretScanner()._plain_matches(text, Budget(len(text)))
    assert Triggers().survey(text, triggers) == Triggers().survey(text, EVERY_TRIGGER)


@seeded
@given(texts.map(str.encode))
def test_a_fetched_secret_is_found_as_a_set_one_is(text):
    fetched = SecretScanner()
    fetched.know_fetched((OWN,))
    assert sorted(fetched.scan_text(text)) == sorted(SecretScanner([OWN]).scan_text(text))


@seeded
@given(texts.map(str.encode))
def test_a_short_text_shows_the_families_of_a_long_one(text):
    scanner = injection.InjectionScanner()
    assert scanner.families_in(text) == scanner.families_in(text + b"\0" * 4096)


@seeded
@given(made_of(b"\\", b"\\" * 7, b"\xc2\xa0", "\u2019".encode(), *(bytes([byte]) for byte in b"nrta*_ \t\n\v\f\r\xc2")))
def test_spaces_are_evened_out_as_a_split_does(text):
    spaced = re.sub(rb"\\{1,8}[nrt]|\xc2\xa0|[*_]", b" ", text).replace("\u2019".encode(), b"'")
    assert injection._plain(text) == b" ".join(spaced.split())


@seeded
@given(st.sampled_from(RADIXES), made_of(b"41", b"QUJD", *(bytes([byte]) for byte in b" :\r\n\t\\nr/\0")))
def test_every_filler_holds_a_byte_that_announces_it(radix, text):
    assert all(set(filler) & set(radix.in_filler) for filler in radix.filler.findall(text))


def test_dismissing_code_early_hides_no_assignment(monkeypatch):
    pick, scanner, dismissed = random.Random(3), SecretScanner(), []
    names = ["secret", "PASSWORD", "export DB_PASS", "  api_key", "token", "x.password"]
    signs = ["=", " = ", ": ", ":", "= ", " =", "=\t", " =  "]
    parts = ["Xk29fjq0", "sha256(key)", "args.dbKey", "Zq81" * 70, "hunter", "7", "A", *"=:\"'` \n\\;é", "PASSWORD="]
    lines = [
        pick.choice(names) + pick.choice(signs) + "".join(pick.choices(parts, k=pick.randint(1, 4)))
        for _ in range(6000)
    ]
    shortcut = assignments._is_code_after_space
    quick = [scanner.scan_text(line.encode()) for line in lines]
    monkeypatch.setattr(assignments, "_is_code_after_space", lambda *hit: dismissed.append(shortcut(*hit)))
    assert quick == [scanner.scan_text(line.encode()) for line in lines]
    assert min(sum(dismissed), sum(map(bool, quick))) > 100


def test_replacing_is_whole_or_refused():
    budget, letter = Budget(0), re.compile(b"a")
    budget.left = 6
    with pytest.raises(InspectionError):
        budget.replace(letter, b"", b"aaaab", 2)
    budget.left = 6
    assert budget.replace(letter, b"", b"aaab", 2) == b"b"


@settings(max_examples=100)
@given(st.lists(pieces, min_size=1, max_size=4).map(" ".join).map(str.encode))
def test_a_scan_in_pieces_finds_what_a_whole_one_does(text):
    scanner, families = SecretScanner(), injection.InjectionScanner().families_in
    whole = scanner.scan_text(text), families(text)
    with patch("mcpfw.util.pieces.PIECE_BYTES", 16):
        assert (scanner.scan_text(text), families(text)) == whole


@seeded
@given(texts.map(str.encode))
def test_each_match_of_a_trigger_has_a_clue(text):
    for trigger in (each for each in EVERY_TRIGGER if each.clue):
        assert not re.search(trigger.pattern, text) or re.search(trigger.clue, text)


@pytest.mark.parametrize("dot", ["%2E", "\\u002e", ".\u200b"])
@pytest.mark.parametrize("lines", [20, 400])
def test_a_long_token_with_an_escape_is_found_among_few_escapes(dot, lines):
    parts = (b'{"alg":"RS256"}', b'{"groups":[%b]}' % (b'"a-group",' * 60), random.Random(0).randbytes(256))
    token = dot.join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    log = ("some plain words " * 200 + "GET /a%20b\n") * lines
    assert [found.detector for found in SecretScanner().scan_text(f"{log}seen {token} ok".encode())] == ["jwt"]


@seeded
@given(made_of(b"\\n", b"\\\\t", b" ", b"a", b"n", b"\xc2\xa0", b"_"), st.integers(1, 4))
def test_spaces_are_evened_out_the_same_in_pieces(text, size):
    whole = injection._plain(text)
    with patch("mcpfw.util.pieces.PIECE_BYTES", size):
        assert injection._plain(text) == whole
