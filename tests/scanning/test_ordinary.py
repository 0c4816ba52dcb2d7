"""Ordinary content that stands where a secret could."""

import base64
import json
import random
from urllib.parse import quote

import pytest

from bench.credential_samples.dice import Dice, encoded
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import SecretScanner

DICE = Dice(12)


def scan(value):
    return SecretScanner().scan(Document.of(value))


def signals(value):
    return {finding.signal for finding in scan(value)}


PASSWORD_IN_OTHER_LANGUAGES = (
    "Passwort|Mot de passe|mot de passe|Contraseña|Senha|Wachtwoord|Hasło|Lösenord|Şifre|Jelszó|Mật khẩu|Kata sandi"
    "|Пароль|Κωδικός πρόσβασης|密码|パスワード|비밀번호|كلمة المرور|סיסמה|पासवर्ड|รหัสผ่าน|Passwort:"
    "|Salasõna|Das Passwort muss 8 Zeichen haben.|密码至少需要8个字符才可以"
)
MEMBERS = [
    *(("password", word) for word in PASSWORD_IN_OTHER_LANGUAGES.split("|")),
    ("forgotPassword", "Glemt koden?"),
    ("apiKey", "API-nyckel"),
    ("accessToken", "Jeton d'accès"),
    ("clientSecret", "Segredo do cliente"),
    # Names
    ("secretKey", "db-url"),
    ("secretKey", "DATABASE_URL"),
    ("client_secret", "client_secret"),
    ("existingSecret", "shop-db"),
    ("access_token", "my_access_token"),
    ("secret", "https://cdn.internal/emoji/secret.png"),
    # Ids
    ("authorization", "iauth_<a24>"),
    ("authorization", "<d6>"),
    ("authorization", "authorization-key"),
    ("token", "tok_<a24>"),
    ("token", "<uuid>"),
    ("token", "0x<h40>"),
    # Scrubbed or marked
    *(("access_token", word) for word in ("access_token_removed", "SCRUBBED_VALUE", "X" * 32 + "-us2", "b" * 32)),
    *(("password", word) for word in ("EXAMPLE-PASSWORD", "XXXX", "fakehash", "fakehashedsecret2", "dummy-pass")),
    *(("password", word) for word in ("yourpassword", "test_YourApiKey", "MySecret....", "hidden-value")),
    ("password", "[REDACTED:sensitive_key]"),
    ("refresh_token", "1234-" + "1" * 30),
    ("access_token", "__TEST_ACCESS_TOKEN_3"),
    # For browsers
    *(("api_key", key) for key in ("sb_publishable_<a22>_<a8>", "pk_live_<a24>", "phc_<a43>", "pk.eyJ<a60>.<a22>")),
    ("client_secret", "pi_<a24>_secret_<a25>"),
    ("server_key", "B<u86>="),
    ("publishable_api_key", "<a32>"),
    # Places in a list, keys of a cache, hashes
    *((name, "<a32>") for name in ("next_page_token", "NextToken", "continuationToken", "progressToken", "syncToken")),
    *((name, "<a32>") for name in ("key", "public_key", "cacheKey", "idempotency_key", "ClientToken", "thread_key")),
    ("hashed_password", "$2b$12$<a53>"),
    ("token", "sha256:<h64>"),
]


@pytest.mark.parametrize(("name", "template"), MEMBERS, ids=ascii)
def test_a_member_that_is_no_secret(name, template):
    member = {name: DICE(template)}
    text = json.dumps(member, ensure_ascii=False)
    assert scan([member, text, json.dumps(member), json.dumps(text)]) == []


TEXTS = [
    'de:\n  password: "Passwort eingeben"\nfr:\n  password: "Mot de passe"\nen:\n  password: "is too short"\n',
    'password: "{{ vault_db_password }}"\nsecret: "${A} ${B}"\n',
    "password=[REDACTED:sensitive_key]",
    'DB_PASSWORD=[REDACTED:sensitive_key] "<a24>"',
    "size: 5\nscroll_token: <a32>\n",
    "CACHE_KEY=<h32>\nENV GPG_KEY=<H40>\nSTRIPE_PUBLIC_KEY=<a32>\nRECAPTCHA_SITE_KEY=<a40>\n",
    "Idempotency-Key: <a32>\nSec-WebSocket-Key: <a22>==\n",
    '{"paging": {"size": 5, "token": "<a32>"}}',
    "https://shop.internal/items?page_token=<a32>&sort_key=<a20>",
    'const apiKey = "your-api-key-here", token = "abcdef1234567890abcdef";',
    'const STORAGE_KEY = "<a24>", tokenKey = "oauth2AccessTokenV2";',
    "connect({\n  password: configureHTTPMTLSClient,\n  token: await getTokenFromX509Store(),\n})",
    'login(user, password="hunter2")',
    "login(user, password='&lt;password&gt;')",
    "docker run -u 1000:1000 app; docker exec -u www-data:staff app; curl -u ann:$TOKEN -u user:password",
    "Authorization: Token YOUR_API_TOKEN_GOES_HERE",
    '<input type="password" name="password" value=""/><a password="${db.password}"/> login <password> now',
    '<string name="password">Mot de passe</string><password>{{ .Values.password }}</password>',
    "kind: Secret\ndata:\n  a: {{ .Values.a | b64enc }}\n  b: <base64>\n  c: ENC[AES256_GCM,data:<a20>]\n  d: ''\n",
    "kind: Secret\nstringData:\n  ca.crt: |\n    -----BEGIN CERTIFICATE-----\n    <b64>\n    -----END CERTIFICATE-----",
    "kind: Secret\ndata:\n  ca.crt: " + encoded("-----BEGIN CERTIFICATE-----\nMIIB"),
    "kind: ConfigMap\nsource:\n  kind: Secret\n  name: db\ndata:\n  a: <b24>\n",
    "kind: Secret\nstringData:\n  app.yml: |\n    azure:\n      tenantId: <tenant ID>\n",
    "client.get(\n    HTTP_AUTHORIZATION=self.credentials\n)",
    "kind: Secret\nstringData:\n  user: git\n  replicas: '2'\n",
    "kind: SealedSecret\ndata:\n  a: <b24>\n",
    encoded(DICE('{"k":"<a40>","offset":200}')),
]


@pytest.mark.parametrize("template", TEXTS, ids=lambda template: ascii(template[:40]))
def test_a_text_that_holds_no_secret(template):
    text = DICE(template)
    assert scan([text, json.dumps(text)]) == []


@pytest.mark.parametrize("parent", ["pagination", "upload", "cart"])
def test_a_token_that_its_parent_shows_to_be_an_id(parent):
    value = {parent: {"token": DICE("<a32>")}}
    assert scan([value, json.dumps(value)]) == []


@pytest.mark.parametrize(("role", "found"), [("anon", set()), ("service_role", {"jwt_credential", "sensitive_key"})])
def test_only_the_anonymous_supabase_key_passes(role, found):
    parts = ('{"alg":"HS256"}', f'{{"iss":"supabase","role":"{role}"}}')
    assert signals({"apikey": ".".join([*(encoded(part).rstrip("=") for part in parts), DICE("<a43>")])}) == found


KEY_ID, SECRET_KEY = DICE("ASIA<t16>"), DICE("<a20>/<a19>")
LINKS = [
    f"https://files.internal/a.png?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={KEY_ID}%2F20260101%2Fus-west-2"
    f"%2Fs3%2Faws4_request&X-Amz-Security-Token={quote(DICE('<b900>'), safe='')}&X-Amz-Signature={DICE('<h64>')}",
    f"https://files.internal/a.png?AWSAccessKeyId={KEY_ID}&Expires=1767225600&Signature={DICE('<a27>')}%3D",
]


@pytest.mark.parametrize("link", LINKS, ids=["version 4", "version 2"])
def test_a_presigned_link(link):
    forms = [link, f"![a]({link})", json.dumps({"url": link}), link.replace("&", "&amp;"), link.replace("&", "\\u0026")]
    assert scan([*forms, quote(link, safe="")]) == []
    for text in (f"{link} {KEY_ID}", f"{link}\n{SECRET_KEY}", f"{link}&SecretAccessKey={SECRET_KEY}"):
        assert "aws_access_key" in signals(text)
    for text in (f"{link},{SECRET_KEY}", f"{link}&k={SECRET_KEY}", f"{link} and {SECRET_KEY}."):
        assert "aws_access_key" in signals(text)


def test_a_key_id_in_a_link_that_is_not_signed():
    assert signals(f"https://files.internal/?AWSAccessKeyId={KEY_ID}") == {"aws_access_key"}


def test_hexadecimal_text_may_end_in_threes():
    assert signals(DICE("npg_<a9>Z33").encode().hex()) == {"database_credential"}


def rows(template):
    return "".join(DICE(template) for _ in range(12_000))


LARGE = {
    **{f"the digit {digit}": lambda digit=digit: digit * 2_000_000 for digit in "0123456789"},
    "a lock file": lambda: rows('"js-token": {"version": "1.2.3", "integrity": "sha512-<b86>=="},\n'),
    "a fixture": lambda: rows('{"id": <d6>, "cache_key": "<h32>", "next_token": "<a24>", "password": "***"},'),
    "a log": lambda: rows("\x1b[32mINFO\x1b[0m GET /a%20b?page_token=<h24> 200\n"),
    "a bundle": lambda: rows('{key:"render",value:function(s){return s.getElementsByClassName(t.sortKey)}},'),
    "a table": lambda: rows("<d6>,<d18>,3333333333333333333333333333333333.33,<uuid>\n"),
    "Base64 of JSON": lambda: encoded(rows(f'{{"node_id": "{encoded("010:Repository1296269")}", "q": "a%20b"}},')),
    "a screenshot": lambda: base64.b64encode(random.Random(0).randbytes(3_000_000)).decode(),
}


@pytest.mark.parametrize("kind", LARGE)
def test_a_large_input_is_within_the_budget(kind):
    text = LARGE[kind]()
    assert scan(text) == []
    assert signals(f"{text}, {KEY_ID.encode().hex()}") == {"aws_access_key"}
