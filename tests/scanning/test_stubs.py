"""What tests write in a secret's place passes in code, and is still a secret in data."""

import json

import pytest

from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import SecretScanner
from tests.support.credentials import noise


def found(value):
    return bool(SecretScanner().scan(Document.of(value)))


@pytest.mark.parametrize("stub", ["t", "new_token_or_key", "demo-m2m-secret", "wrong_secret_that_does_not_match"])
def test_a_stub(stub):
    data = json.dumps({"access_token": stub})
    assert not found({"text": f"response = post(url, json={data})"})
    assert not found({"text": f'CLIENT_SECRET = "{stub}"'})
    assert found({"text": data})
    assert found({"access_token": stub})


@pytest.mark.parametrize("form", ["test_{}", "{}-secret"])
def test_a_random_value_is_no_stub_whatever_is_added(form):
    value = form.format(noise(24))
    assert found({"text": f"password: {value}\n"})
    assert found({"text": f'post(json={{"password": "{value}"}})'})
