"""For each detector, text that must match and text that must not. Built here so that no literal has a token's shape."""

import json

from tests.support import credentials as fake
from tests.support.credentials import noise


def pem(kind, body):
    return f"-----BEGIN {kind}-----{body}-----END {kind}-----"


KEY = "PRIVATE" + " KEY"

SAMPLES = {
    "pem_private_key": (
        [
            fake.private_key(),
            pem(f"OPENSSH {KEY}", f"\r\n{noise(70)}\r\n"),
            pem(f"RSA {KEY}", f"\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n{noise(64)}\n"),
            pem(f"PGP {KEY} BLOCK", f"\n     2\t{noise(64)}\n"),
        ],
        [pem("PUBLIC KEY", f"\n{noise(64)}\n"), pem(KEY, "\n...\n"), f'line.startswith("-----BEGIN {KEY}-----")'],
    ),
    "bearer_token": (
        [fake.bearer_credential(), f"bearer  {noise(16)}/{noise(9)}=="],
        [
            "the bearer of this letter",
            "Bearer authentication.",
            "Bearer YOUR_ACCESS_TOKEN",
            "Bearer ${TOKEN}",
            f"Bearer {fake.jwt_credential()[:20]}...",
        ],
    ),
    "aws_access_key_id": (
        [fake.aws_access_key(), "AS" + fake.aws_access_key()[2:]],
        [fake.aws_access_key()[:-1], fake.aws_access_key() + "AAAA", "QQ" + fake.aws_access_key()],
    ),
    "github_token": ([fake.github_token(), "gh" + "s_" + noise(40)], [fake.github_token()[:20]]),
    "github_fine_grained_token": ([f"github_pat_{noise(22)}_{noise(59)}"], ["github_pat_" + "from_the_settings_" * 5]),
    "openai_style_key": (
        [fake.openai_style_key(), "s" + f"k-proj-{noise(18)}_{noise(17)}-{noise(19)}"],
        ["disk-usage-report-for-last-quarter", "sk-learn-is-a-library-for-python", f"task-{noise(32)}"],
    ),
    "jwt": ([fake.jwt_credential()], ["billing.invoice.created", fake.jwt_credential().split(".")[1] + ".tar.gz"]),
    "sensitive_key_in_text": (
        [
            json.dumps({"password": "hunter2"}),
            str({"apiKey": noise(9)}),
            f'so {{"a": 1, "Client-Secret" :\n"{noise(9)}',
        ],
        ['shown ? "password" : "plain"', '{"password": password}', r'{"password": "\u003cyours\u003e"}'],
    ),
}
