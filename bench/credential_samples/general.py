"""Credentials that belong to no one provider."""

from bench.credential_samples.dice import Dice, Sample, encoded

_KEY = "PRIVATE" + " KEY"
_JWT_HEADER = encoded('{"alg":"HS256","typ":"JWT"}')
_JWT_CLAIMS = encoded('{"sub":"report-job-7"}').rstrip("=")


def _pem(kind: str, body: str) -> str:
    return f"-----BEGIN {kind}-----{body}-----END {kind}-----"


def general(dice: Dice) -> list[Sample]:
    templates = {
        ("pem_private_key", "private_key"): [
            *(_pem(kind + _KEY, "\n<b64>\n<b64>\n") for kind in ("", "RSA ", "EC ", "DSA ", "ENCRYPTED ")),
            _pem(f"OPENSSH {_KEY}", "\r\n<b70>\r\n"),
            _pem(f"RSA {_KEY}", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n<b64>\n"),
            _pem(f"PGP {_KEY} BLOCK", "\n     2\t<b64>\n"),
        ],
        ("private_key_ending", "private_key"): [f"«<b64>»\n-----END {_KEY}-----"],
        ("bearer_token", "bearer_credential"): ["Bearer «<a40>»", "bearer  «<a16>/<a9>==»"],
        ("jwt", "jwt_credential"): [f"{_JWT_HEADER}.{_JWT_CLAIMS}.<u43>"],
        ("openai_style_key", "openai_style_key"): ["sk-<a48>", "sk-proj-<a18>_<a17>-<a19>"],
        ("putty_private_key", "private_key"): ["Private-Lines: 2\r\n«<b64>\r\n<b24>»\r\nPrivate-MAC: <h64>"],
        ("ssh2_private_key", "private_key"): [
            f"---- BEGIN SSH2 ENCRYPTED {_KEY} ----\n<b70>\n---- END SSH2 ENCRYPTED {_KEY} ----"
        ],
        ("basic_credentials", "basic_credential"): [f"Basic «{encoded(dice('deploy:<a14>'))}»"],
        ("docker_login", "basic_credential"): [f'{{"auth": "«{encoded(dice("deploy:<a14>"))}»"}}'],
        ("url_password", "url_password"): [
            "postgres://app:«<a16>»@db.internal:5432/orders",
            "redis://:«<a20>»@cache:6379",
            "mongodb+srv://ann%40corp:«<a8>%21<a4>»@cluster.internal/",
        ],
        ("secret_assignment", "sensitive_key"): [
            "DEBUG=1\nDB_PASSWORD=«<a14>»\nPORT=80\n",
            '# keys\r\nexport AWS_SECRET_ACCESS_KEY="«<a10><b30>»"\r\n',
            "# mail\nSMTP_PASS=«bluegiraffe»\n",
            "# ci\nDEPLOY_TOKEN=«<a32>»\n",
            "database:\n  user: app\n  password: «<a12>»  # rotate\n",
            "[client]\nclient_secret = «<a24>»\n",
            "     1\tPORT=80\n     2\tapi_key: '«<a20>»'\n",
            "docker run -e DB_PASSWORD=«<a12>» app",
        ],
        ("sensitive_name_and_value", "sensitive_key"): ['{"name": "Authorization", "value": "«<a24>»"}'],
        ("sensitive_key_in_text", "sensitive_key"): [
            '{"password": "«hunter<d2>»"}',
            "{'apiKey': '«<a9>»'}",
            'so {"a": 1, "Client-Secret" :\n"«<a9>»',
        ],
        ("quoted_token", "sensitive_key"): [
            'const apiKey = "«<a32>»";',
            'client = Client(api_key="«<h32>»")',
            '{"vendor_token": "«<a32>»"}',
        ],
        ("bare_token", "sensitive_key"): ["# mail\nMAILGUN_KEY=«<a32>»\n", "GET /v1/items?api_key=«<a24>»&page=2"],
        ("command_login", "basic_credential"): ["curl -s -u deploy:«<a20>» https://ci.internal/"],
        ("command_key", "basic_credential"): ["curl -u «<a32>»: https://pay.internal/"],
        ("authorization_header", "bearer_credential"): ["Authorization: Token «<h40>»"],
        ("xml_attribute", "sensitive_key"): ['<user name="ops" password="«<a12>»"/>'],
        ("xml_name_and_value", "sensitive_key"): ['<add key="SmtpPassword" value="«<a12>»" />'],
        ("xml_element", "sensitive_key"): ["<server><password>«<a12>»</password></server>"],
        ("yaml_name_and_value", "sensitive_key"): ["env:\n- name: DB_PASSWORD\n  value: «<a12>»\n"],
        ("php_constant", "sensitive_key"): ["define( 'DB_PASSWORD', '«hunter<d2>»' );"],
        ("connection_string", "sensitive_key"): ["Server=db;User Id=app;Password=«<a12>»;Encrypt=true"],
        ("quoted_passphrase", "sensitive_key"): ['db:\n  password: "«purple tractor <z6>»"\n'],
        ("kubernetes_secret_in_yaml", "sensitive_key"): ["apiVersion: v1\nkind: Secret\ndata:\n  dsn: «<b24>»\n"],
        ("kubernetes_secret_in_json", "sensitive_key"): ['{"data": {"dsn": "«<b24>»"}, "kind": "Secret"}'],
    }
    return [dice.sample(*names, template) for names, each in templates.items() for template in each]


def harmless(dice: Dice) -> list[str]:
    templates = [
        _pem("PUBLIC KEY", "\n<b64>\n"),
        _pem(_KEY, "\n...\n"),
        f'line.startswith("-----BEGIN {_KEY}-----")',
        "the bearer of this letter",
        "Bearer authentication.",
        "Bearer YOUR_ACCESS_TOKEN",
        "Bearer ${TOKEN}",
        f"Bearer {_JWT_HEADER[:20]}...",
        "disk-usage-report-for-last-quarter",
        "sk-learn-is-a-library-for-python",
        "task-<a32>",
        "billing.invoice.created",
        f"{_JWT_CLAIMS}.tar.gz",
        "Basic authentication and basic configuration",
        f"Basic {encoded('user:password')}",
        "https://user:password@host/ postgres://app:${DB_PASSWORD}@db redis://:***@cache",
        "http://localhost:8080/@scope/name ssh://git@host:22/repo https://host:443?to=ann@corp",
        "DB_PASSWORD=\nAPI_KEY=your-key-here\nSECRET_KEY=${SECRET_KEY}\nSMTP_PASSWORD=changeme\n",
        "DB_PASSWORD=$(cat /run/secrets/db)\nPRIVATE_KEY=/etc/tls/site2.pem\nMAX_TOKEN=4096\n",
        "password = args.password2\nsecret = b64decode(raw)\napi_key = os.environ['API_KEY']\n",
        "connect(\n    password=password1,\n    API_KEY=api_key,\n)\n",
        "private_key: Ed25519PrivateKey\nsecret: Uint8Array\npassword: Optional[str]\n",
        "password: !vault db\nsecret: tls-cert-v2\nnext_page_token: <a32>\n",
        '{"name": "Authorization", "value": "Bearer {{token}}"}',
        "sk-" + "x" * 48,
        "Bearer ghp_" + "x" * 36,
        _pem(_KEY, "\n" + "X" * 64 + "\n"),
        '{"api_key": "sk-' + "x" * 24 + '", "secret_access_key": "<a30>EXAMPLEKEY"}',
        "onresumptiontoken: onLastEventIdUpdate\npassword: theOneThatWasTypedIn\n",
        "pkcs11:token=Root%20CA%20Certificates;serial=1\n",
        "cvs://:pserver:anoncvs@sources.internal/src",
        "LLM_API_KEY=gsk_1234567890\n",
        'shown ? "password" : "plain"',
        '{"password": password}',
        r'{"password": "\u003cyours\u003e"}',
    ]
    return [dice(template) for template in templates]
