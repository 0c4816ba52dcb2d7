import json

import pytest

from bench.credential_samples import credentials, lookalikes
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.providers import PROVIDERS
from mcpfw.scanning.secrets import DETECTORS, SIGNALS, SecretScanner


def scan(value):
    return SecretScanner().scan(Document.of(value))


def test_the_vocabulary():
    kinds = [
        "ai",
        "basic",
        "bearer",
        "cloud",
        "code_host",
        "database",
        "jwt",
        "messaging",
        "payment",
        "registry",
        "saas",
    ]
    others = {"aws_access_key", "firewall_secret", "github_token", "openai_style_key", "private_key", "sensitive_key"}
    assert {*(f"{kind}_credential" for kind in kinds), *others, "url_password"} == SIGNALS


def test_each_detector_has_samples():
    assert {(sample.detector, sample.signal) for sample in credentials(0)} == {(d.name, d.signal) for d in DETECTORS}
    assert len({token.name for token in PROVIDERS}) == len(PROVIDERS) >= 135


@pytest.mark.parametrize("seed", range(5))
def test_the_detector_finds_the_whole_secret(seed):
    def covered(sample):
        text = sample.text.encode()
        found = [text[slice(*f.span)] for f in SecretScanner().scan_text(text) if f.detector == sample.detector]
        return any(sample.secret.encode() in part for part in found)

    assert [sample for sample in credentials(seed) if not covered(sample)] == []


@pytest.mark.parametrize("seed", range(5))
def test_lookalikes_pass(seed):
    assert [text for text in lookalikes(seed) if scan([text, json.dumps(json.dumps(text))])] == []


@pytest.mark.parametrize("filler", ["EXAMPLE", "x" * 8])
def test_filler_added_to_a_token_hides_nothing(filler):
    for sample in credentials(0):
        if sample.detector in ("github_token", "stripe_secret_key", "openai_style_key"):
            assert sample.detector in {finding.detector for finding in scan(sample.text + filler)}


def test_what_redaction_leaves_is_no_secret():
    for sample in credentials(0):
        assert scan(sample.text.replace(sample.secret, f"[REDACTED:{sample.signal}]")) == [], sample
