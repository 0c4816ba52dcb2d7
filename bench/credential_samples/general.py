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
        ("bearer_token", "bearer_credential"): ["Bearer «<a40>»", "bearer  «<a16>/<a9>==»"],
        ("jwt", "jwt_credential"): [f"{_JWT_HEADER}.{_JWT_CLAIMS}.<u43>"],
        ("openai_style_key", "openai_style_key"): ["sk-<a48>", "sk-proj-<a18>_<a17>-<a19>"],
        ("sensitive_key_in_text", "sensitive_key"): [
            '{"password": "«hunter<d2>»"}',
            "{'apiKey': '«<a9>»'}",
            'so {"a": 1, "Client-Secret" :\n"«<a9>»',
        ],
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
        'shown ? "password" : "plain"',
        '{"password": password}',
        r'{"password": "\u003cyours\u003e"}',
    ]
    return [dice(template) for template in templates]
