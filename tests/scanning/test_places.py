"""Secrets that only their place gives away. Each is found, redacted whole, and gone in a second scan."""

import json

import pytest

from bench.credential_samples.dice import Dice, encoded
from mcpfw.plugin import redacted
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import SecretScanner
from tests.support.credentials import github_token, jwt_credential

DICE = Dice(11)


def scan(value):
    return SecretScanner().scan(Document.of(value))


def carried(value, levels):
    return carried(json.dumps([value]), levels - 1) if levels else value


IN_CODE = [
    'const apiKey = "«<a32>»";',
    "const apiKey: string =\n  '«<a32>»';",
    "let stripeKey = `«<a32>»`",
    'Client(api_key="«<h32>»", timeout=3)',
    'Client(token="«<a24>»")',
    'api_key: str = "«<l32>»"',
    'clientSecret := "«<u40>»"',
    'private static final String API_TOKEN = "«<b40>»";',
    "new Client({ apiKey: '«<a32>»', retries: 2 })",
    "['api_key' => '«<a32>»']",
    'headers["X-Api-Key"] = "«<a32>»"',
    'request.setHeader("X-Api-Key", "«<a32>»");',
    'os.getenv("SECRET_KEY", "«<a12>#<a12>!<a12>»")',
    'const key = process.env.API_KEY || "«<a32>»"',
    'builder.setPassword("«<a16>»")',
    '#define API_KEY "«<a32>»"',
    'api_key = "«<uuid>»", region = "eu"',
]
IN_SETTINGS = [
    "MAILGUN_KEY=«key-<h32>»",
    'export MAILGUN_KEY="«<a32>»"',
    "docker run -e VENDOR_KEY=«<a32>» app",
    "mail:\n  mailgun_key: «<a32>»\n  from: ops",
    '{"token": "«<a32>»"}',
    '{"vendor_token": "«<h40>»", "id": 7}',
    '{"env": {"VENDOR_KEY": "«<a32>»"}}',
    "deploy --token «<a32>» --force",
    "deploy --api-key=«<a32>» --force",
    "https://maps.internal/v1?q=a&api_key=«<a32>»&page=2",
    "DB_PASSWORD=«Summer2024!»",
    '{"password": "«hunter2»"}',
    '{"password": "«Passwort1»"}',
    '{"password": "«Example2024!»"}',
    '{"password": "«Müller2024»"}',
    *(f'{{"password": "«{word}»"}}' for word in ("Sandiego", "Enclave", "Fakenews1", "hidden-dragon", "public_enemy1")),
    '{"api_key": "«pub_<a32>»"}',
    '{"api_key": "«9e43 e74c 8cc9 8d60»"}',
    '{"authorization": "«pk_<a24>»"}',
    '{"publication_api_key": "«<a32>»"}',
    "JWT_SECRET=«Dragonfly»",
    "SYNC_SERVICE_TOKEN=«<a32>»",
    '{"site_password": "«sunshine»"}',
    '{"secretKey": "«minioadmin»"}',
    'db:\n  password: "«correct horse battery staple»"\n  user: app',
    "db:\n  password: '«Tr0ub4dor and it''s 3»'  # rotate\n",
    'passphrase = "«My dog has 4 legs»"',
    'password: "«my secret pass 2024»"',
    "env:\n  - name: DB_PASSWORD\n    value: «hunter two»\n  - name: PORT",
    'env:\n  - name: VENDOR_TOKEN\n    value: "«<a32>»"\n',
    "Server=db;User Id=app;Password=«Summer2024!»;Encrypt=true",
]
IN_REQUESTS = [
    "curl -u ann:«<a24>» https://ci.internal",
    "curl -su ann:«hunter2» https://ci.internal",
    "curl https://ci.internal \\\n  --user 'ann@corp:«<a8> <a8>»'",
    'curl --user="api:«key-<h32>»" https://ci.internal',
    "Authorization: Token «<h40>»\r\nAccept: */*",
    'curl -H "authorization: SSWS «<a40>»" https://id.internal',
    'Authorization: Token token="«<a24>»"',
    "Authorization: Bot «<a24>.<a6>.<a27>»",
    "Authorization: ApiKey «<a30>:<a30>»",
]
IN_XML = [
    '<user username="ops" password="«hunter2»" roles="admin"/>',
    "<Resource name='db'\n    password='«<a8>&amp;<a4> x»'/>",
    '<property name="jdbc.password" value="«<a12>»"/>',
    '<add key="VendorToken" value="«<a32>»"/>',
    "<password>«<a12>»</password>",
    '<wsse:Password Type="urn:profile#PasswordText">«hunter2»</wsse:Password>',
    "<wsse:Password><![CDATA[«<a6><<a6>»]]></wsse:Password>",
    '<string name="maps_api_key">«<a32>»</string>',
]
IN_KUBERNETES = [
    "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  url: «<b24>»\n  user: «YWRtaW4=»\n",
    "data:\r\n  url: «<b24>»\r\nkind: Secret\r\nmetadata:\r\n  name: db\r\ntype: Opaque",
    "kind: Secret\nstringData:\n  # for the shop\n  word: «two words»  # rotate\n  'a.b': \"«it's <a8>»\"\n",
    "kind: Secret\nstringData:\n  app.ini: |\n    «[db]x»\n\n    «pw = <a8>»\n  pin: «4711»\ntype: Opaque\n",
    "kind: Secret\ndata: {a: «<b24>», b: '«<b24>»'}\n",
    pytest.param('kind: Secret\ndata: {a: "«<b5000>»", b: «<b24>»}\n', id="long values on one line"),
    "kind: ConfigMap\ndata:\n  a: <b24>\n---\ndata:\n  a: «<b24>»\nkind: Secret\n---\ndata:\n  a: <b24>\n",
    "items:\n- data:\n    a: <b24>\n  kind: ConfigMap\n- data:\n    a: «<b24>»\n  kind: Secret\n- data:\n    a: b\n",
    "kind: SecretList\nitems:\n- data:\n    a: «<b24>»\n  type: kubernetes.io/tls\n",
    "     1\tkind: Secret\n     2\tdata:\n     3\t  a: «<b24>»\n",
    "@@ -1 +1 @@\n kind: Secret\n data:\n-  a: «<b24>»\n+  a: «<b24>»\n",
    "Apply this:\n\n```yaml\nkind: Secret\ndata:\n  a: «<b24>»\n```\n\n  note: kept\n",
    '{"kind":"Secret","metadata":{"name":"db"},"stringData":{"a":"«two words»","b":"«<a8>»"}}',
    '{\n "items": [{"data": {"a": "<b24>"}, "kind": "ConfigMap"},\n {"data": {"a": "«x}<a8>»"},\n "kind": "Secret"}]}',
]


@pytest.mark.parametrize("levels", range(3))
@pytest.mark.parametrize("template", [*IN_CODE, *IN_SETTINGS, *IN_REQUESTS, *IN_XML, *IN_KUBERNETES], ids=ascii)
def test_the_secret_and_nothing_else_is_taken_out(template, levels):
    parts = DICE(template).replace("»", "«").split("«")
    value = carried("".join(parts), levels)
    findings = scan(value)
    assert findings
    cleaned = redacted(value, findings)
    parts[1::2] = [f"[REDACTED:{findings[0].signal}]"] * (len(parts) // 2)
    assert cleaned == carried("".join(parts), levels)
    assert scan(cleaned) == []


@pytest.mark.parametrize("name", ["token", "vendor_token", "botToken", "MAILGUN_KEY", "signing_key", "db_pass"])
def test_a_random_value_in_parsed_json(name):
    assert [found.path for found in scan({"a": {name: DICE("<a32>"), "id": DICE("<a32>")}})] == [("a", name)]
    assert scan({name: "plain-words-and-no-more"}) == []


@pytest.mark.parametrize("section", ["data", "stringData"])
def test_a_parsed_kubernetes_secret(section):
    entries = {"url": encoded("db:5432"), "password": encoded("hunter2"), "blank": ""}
    value = {"items": [{"kind": kind, section: {"url": entries["url"]}} for kind in ("ConfigMap", "Secret")]}
    assert [found.path for found in scan(value)] == [("items", 1, section, "url")]
    value = {"type": "Opaque", section: entries}
    cleaned = redacted(value, scan(value))
    assert list(cleaned[section].values()) == ["[REDACTED:sensitive_key]"] * 2 + [""]
    assert scan(cleaned) == []


@pytest.mark.parametrize(("token", "signal"), [(github_token(), "github_token"), (jwt_credential(), "jwt_credential")])
def test_a_known_format_keeps_its_one_signal(token, signal):
    values = [{"token": token}, json.dumps({"token": token}), f'f(token="{token}")', f"Authorization: token {token}"]
    assert [[found.signal for found in scan(value)] for value in values] == [[signal]] * 4


@pytest.mark.parametrize("template", ["npm_<a40>", "hf_<a37>", "pul-<a40>", "dop_v1_<h56>", "shpat_<h38>"])
def test_a_clear_prefix_allows_another_length_or_alphabet(template):
    token = DICE(template)
    assert [found.span for found in scan(token)] == [(0, len(token))]
