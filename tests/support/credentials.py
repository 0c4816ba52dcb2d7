"""Fake credentials, built at run time so that no token-shaped literal is in the repository."""

import base64
import json
import random
import string


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Random-looking text that is the same on every run."""
    return "".join(random.Random(length).choices(alphabet, k=length))


def aws_access_key():
    return "AK" + "IA" + noise(16, string.ascii_uppercase + "234567")


def github_token():
    return "gh" + "p_" + noise(36)


def openai_style_key():
    return "s" + "k-" + noise(48)


def bearer_credential():
    return "Bearer " + noise(40)


def jwt_credential():
    parts = [json.dumps(part).encode() for part in ({"alg": "HS256", "typ": "JWT"}, {"sub": "42", "iat": 1700000000})]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in [*parts, noise(32).encode()])


def private_key():
    label = "PRIVATE" + " KEY"
    return f"-----BEGIN {label}-----\n{noise(64)}\n{noise(60)}\n-----END {label}-----"


BY_SIGNAL = {
    build.__name__: build
    for build in (aws_access_key, github_token, openai_style_key, bearer_credential, jwt_credential, private_key)
}
