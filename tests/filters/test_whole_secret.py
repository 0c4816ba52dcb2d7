"""Redaction takes out all of a secret, also where the find is only a part of it. If it cannot, the reply is blocked."""

import base64
import json
from urllib.parse import quote

import pytest

from bench.credential_samples.dice import Dice
from mcpfw.plugin import found_text, redacted
from mcpfw.protocol.frozen import frozen
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import DETECTORS, SecretScanner
from tests.scanning.samples import SAMPLES
from tests.support.credentials import aws_access_key, github_token, jwt_credential, noise
from tests.support.defaults import POLICY
from tests.support.messages import progress, result, text

REDACT = POLICY + "output: {secrets: redact}\n"
DICE = Dice(3)
ID, SECRET, MARKER = aws_access_key(), DICE("<a12>/<a14>+<a12>"), "[REDACTED:aws_access_key]"
# The others are cut off at one end.
WHOLE = [each for each in SAMPLES if not each.text.startswith("so {") and each.detector != "private_key_ending"]
KEYS = [sample for sample in SAMPLES if sample.detector.endswith("_private_key")]


def scan(value):
    return SecretScanner().scan(Document.of(value))


def cleaned(value):
    return redacted(value, scan(value))


def blocks(*texts):
    return {"content": [{"type": "text", "text": each} for each in texts]}


def b64(plain):
    return base64.b64encode(plain.encode()).decode()


def carried(value, levels):
    return carried(json.dumps([value]), levels - 1) if levels else value


@pytest.mark.parametrize("levels", range(3))
def test_a_whole_secret_of_any_kind_is_taken_out_where_it_stands(levels):
    for sample in WHOLE:
        after = cleaned({"a": carried(sample.text, levels), "b": "kept"})
        assert isinstance(after, dict) and after["b"] == "kept", sample
        left = after["a"]
        for _ in range(levels):
            [left] = json.loads(left)
        assert "[REDACTED:" in left and sample.secret[-6:] not in left, sample


@pytest.mark.parametrize("encode", [b64, lambda plain: b64(f"a {plain}").rstrip("="), quote])
def test_encoding_does_not_make_an_extent_unknown(encode):
    unknown = [sample for sample in SAMPLES if isinstance(cleaned([encode(sample.text), "kept"]), str)]
    assert unknown == [sample for sample in SAMPLES if sample not in WHOLE]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key.detector)
@pytest.mark.parametrize("encode", [str, b64, quote, json.dumps])
def test_a_private_key_that_is_split_anywhere_leaves_nothing(key, encode):
    found = 0
    for cut in range(40, key.text.index(key.secret) + len(key.secret) - 1, 7):
        value = blocks(encode(key.text[:cut]), encode(key.text[cut:]))
        if scan(value):
            found += 1
            assert cleaned(value) == "[REDACTED:private_key]", cut
    assert found


LINES = KEYS[0].text.splitlines()
OF_UNKNOWN_EXTENT = {
    "a list of lines": ({"structuredContent": {"lines": LINES}}, "private_key"),
    "numbered lines": ({"rows": [{"n": n, "line": line} for n, line in enumerate(LINES)]}, "private_key"),
    "two blocks": (blocks(LINES[0], "\n".join(LINES[1:])), "private_key"),
    "at other depths": ({"a": {"b": "\n".join(LINES[:2])}, "c": "\n".join(LINES[2:])}, "private_key"),
    "beside a whole copy": (text(KEYS[0].text, structuredContent={"lines": LINES}), "private_key"),
    "its last lines": (text("\n".join(LINES[1:])), "private_key"),
    "longer than a match": (text("\n".join([LINES[0], *[LINES[1]] * 300, *LINES[2:]])), "private_key"),
    "broken by a rule": (text("\n".join([*LINES[:2], "----- page 2 -----", *LINES[2:]])), "private_key"),
    "a member over two blocks": (blocks('{"password": "hunter2', 'and more"}'), "sensitive_key"),
    "a member over two lines": (text(f'{{"private_key": "{noise(30)}\n{noise(31)}"}}'), "sensitive_key"),
    "a header over two blocks": (blocks(f'{{"name": "api-key", "value": "{noise(12)}', 'abc"}'), "sensitive_key"),
    "a quote in a value": (text("DB_PASSWORD=hunter2'andmore\n"), "sensitive_key"),
    "a doubled quote": (text("DB_PASSWORD='hunter2''andmore'\n"), "sensitive_key"),
    "a backslash in a value": (text(json.dumps("DB_PASSWORD=hunter2\\andmore\n")), "sensitive_key"),
    "a very long value": (text(f"DB_PASSWORD={noise(5000)}\n"), "sensitive_key"),
    "another block's last line": (text("\n".join([*LINES[:2], "-----END PUBLIC KEY-----", *LINES[2:]])), "private_key"),
    "an id's secret over two lines": (text(f"{ID},{SECRET[:25]}\n{SECRET[25:]}"), "aws_access_key"),
    "an id's secret over two blocks": (blocks(f"{ID}:{SECRET[:5]}", SECRET[5:]), "aws_access_key"),
    "an id's secret in HTML": (text(f"<td>{ID}</td><td>{SECRET.replace('+', '&#43;')}</td>"), "aws_access_key"),
    "an id's secret in a key": ({"structuredContent": {SECRET: ID}}, "aws_access_key"),
}


async def test_a_secret_of_unknown_extent_blocks_the_reply(firewall, upstream):
    fw = await firewall(REDACT)
    for name, (sent, signal) in OF_UNKNOWN_EXTENT.items():
        upstream.reply(sent)
        assert (await fw.client.call()).blocked_for == [signal], name
    [reason] = (await fw.output_audit())[0]["reasons"]
    assert reason.endswith("(the whole secret cannot be taken out)")


async def test_an_error_page_with_a_key_that_is_cut_off_is_replaced_whole(firewall, upstream):
    fw = await firewall(REDACT)
    upstream.send("\n-----\n".join(["\n".join(LINES[:2]), LINES[2]]).encode(), status=500, content_type="text/plain")
    assert (await fw.client.call()).body == b"[REDACTED:private_key]"


@pytest.mark.parametrize(("first", "rest"), [(ID, SECRET), ("\n".join(LINES[:2]), LINES[2])], ids=["id", "key"])
async def test_the_rest_does_not_follow_in_a_later_event(firewall, upstream, first, rest):
    fw = await firewall(REDACT)
    upstream.stream(progress(github_token()), progress(first), progress(rest), result(text("done")))
    body = (await fw.client.call()).body.decode()
    assert "[REDACTED:github_token]" in body and "-32046" in body and rest not in body


LAYOUTS = [
    *(
        lambda id, secret, sign=sign: text(f"{id}{sign}{secret}")
        for sign in (",", ":", " ", "\t", "\r\n", " | ", '","')
    ),
    lambda id, secret: text(f"User,Access key ID,Secret access key\nops,{id},{secret}\n"),
    lambda id, secret: text(f"{secret}\n{'and so on ' * 500}\n{id}"),
    lambda id, secret: text(json.dumps(json.dumps({"lines": f"{id}\n{secret}\n"}))),
    lambda id, secret: text("keys", structuredContent={"a": id, "more": [{"b": secret}]}),
    lambda id, secret: blocks(id, secret),
]


async def test_the_secret_goes_with_its_id(firewall, upstream):
    fw = await firewall(REDACT)
    for layout in LAYOUTS:
        upstream.reply(layout(ID, SECRET))
        got, expected = (await fw.client.call()).result, layout(MARKER, MARKER)
        assert {key: got[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("detector", "secret"),
    [
        ("aws_access_key_id", "<b40>"),
        ("akamai_token", "<b43>="),
        ("alibaba_access_key", "<a30>"),
        ("tencent_secret_id", "<a32>"),
        ("twilio_api_key", "<a32>"),
        ("twilio_api_key", "<h32>"),
    ],
)
def test_each_kind_of_id(detector, secret):
    sample = next(sample for sample in SAMPLES if sample.detector == detector)
    marker = f"[REDACTED:{sample.signal}]"
    for layout in LAYOUTS * 5:
        assert cleaned(layout(sample.text, DICE(secret))) == layout(marker, marker)


@pytest.mark.parametrize(
    "encode",
    [
        lambda plain: quote(plain, safe=""),
        lambda plain: plain.replace("/", "\\/"),
        lambda plain: plain.replace("+", "\\u002B"),
        lambda plain: plain.encode().hex(),
        "\u200b".join,
        b64,
    ],
)
def test_an_encoded_secret_goes_with_its_id(encode):
    assert cleaned([ID, encode(SECRET)]) == [MARKER, MARKER]
    assert cleaned(encode(f"{ID},{SECRET}")).replace(MARKER, "") in ("", encode(","), "\u200b,\u200b")


def test_the_secret_goes_with_its_id_in_the_read_only_view_that_a_plugin_gets():
    assert cleaned(frozen(blocks(ID, SECRET, "\ud800"))) == blocks(MARKER, MARKER, "\ud800")


def test_a_session_token_goes_too_and_ordinary_text_stays():
    kept = DICE("commit <h40> sha256:<h64> <uuid> /srv/projects/Billing/Invoices/Archive/Reports/latest <a39>")
    assert cleaned([f"{ID}/{SECRET}", DICE("<b600>=="), kept]) == [MARKER, MARKER, kept]
    assert cleaned([github_token(), SECRET]) == ["[REDACTED:github_token]", SECRET]


@pytest.mark.parametrize(
    "beside",
    ["Active 2026-01-01T10:00:00Z", "user/AWSServiceRoleForEC2Spot", "ListObjectsV2Request", "<h40>", "<uuid>"],
)
def test_an_id_without_its_secret_goes_alone(beside):
    beside = DICE(beside)
    assert cleaned([f"{ID},{beside}"]) == [f"{MARKER},{beside}"]


TAIL = noise(24)
WITH_A_REST = [
    f"Bearer «{noise(15)}!{TAIL}.{TAIL}», and so on",
    f"Bearer «{noise(30)}:{TAIL}».",
    f"Bearer «{noise(30)}%3D{TAIL}» ok",
    f"(«{jwt_credential()}+{TAIL}/{TAIL}==»)",
    f"«sk-{noise(30)}.{TAIL}» ok",
    "Basic «" + b64(f"deploy:{noise(14)}???{TAIL}").replace("/", "\\/") + "» ok",
    f"«whsec_{noise(40)}\\/{TAIL}=» ok",
    DICE("https://a.«webhook.office.com/webhookb2/<uuid>@<uuid>/IncomingWebhook/<h32>/<uuid>/V2<u43>» ok"),
    f"postgres://app:«{noise(8)}@a^b({TAIL}»@db.internal/app?by=a@b",
    "PORT=80\nDB_PASSWORD=«Tr0ub4dor horse battery»  # rotate\nDEBUG=1",
    f"db:\n  private_key: «{noise(64)}\n    {noise(63)}\n    {noise(6)}==»\n  user: app",
    f"docker run -e DB_PASSWORD=«{TAIL}» app",
    f"API_KEY=«{noise(40)}»\nDEBUG=\n",
]


@pytest.mark.parametrize("levels", range(3))
@pytest.mark.parametrize("marked", WITH_A_REST, ids=lambda marked: ascii(marked[:16]))
def test_what_follows_a_match_and_belongs_to_it_goes_too(marked, levels):
    before, secret, after = marked.replace("»", "«").split("«")
    value = carried(before + secret + after, levels)
    marker = f"[REDACTED:{scan(value)[0].signal}]"
    assert cleaned(value) == carried(before + marker + after, levels)


def test_the_text_that_an_exemption_hashes_is_only_the_match():
    for value, match in ((f"{ID},{SECRET}", ID), ("DB_PASSWORD=Tr0ub4dor horse", "Tr0ub4dor")):
        assert [found_text(value, finding) for finding in scan(value)] == [match]


def test_each_detector_for_an_id_names_its_partner():
    assert [each.name for each in DETECTORS if each.name.endswith("_id") and not each.extent.partner] == []
