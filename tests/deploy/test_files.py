"""The deployment files and their page name only settings and metrics that exist."""

import re
from pathlib import Path

import pytest

from mcpfw.config.credentials import FILE_SUFFIX, is_secret
from mcpfw.config.settings import Settings

ROOT = Path(__file__).parents[2]
DEPLOYMENTS = ["Dockerfile", "compose/compose.yaml", "kubernetes/firewall.yaml", "systemd/mcpfw.service"]
METRICS = {
    "mcp_firewall_degraded_total",
    "mcp_firewall_catalog_drift_total",
    "mcp_firewall_policy_decisions_total",
    "mcp_firewall_output_inspections_total",
    "mcp_firewall_upstream_duration_seconds_bucket",
}


def settings_named(path):
    names = set(re.findall(r"\b[A-Z]+(?:_[A-Z0-9]+)+\b", (ROOT / "deploy" / path).read_text()))
    return {name for name in names if not name.startswith("AF_")}  # systemd's address families


@pytest.mark.parametrize("path", [*DEPLOYMENTS, "healthcheck.py", "../docs/operations.md"])
def test_each_setting_exists(path):
    known = {field.upper() for field in Settings.model_fields}
    known |= {name + FILE_SUFFIX for name in known if is_secret(name)}
    named = settings_named(path) - {"PROTOCOL_TLS_CLIENT", "CERT_NONE", "SSL_CERT_FILE"}
    assert named
    assert named <= known


@pytest.mark.parametrize("path", DEPLOYMENTS)
def test_secrets_are_given_as_files(path):
    assert not list(filter(is_secret, settings_named(path)))


def test_alerts_name_the_firewalls_metrics():
    assert set(re.findall(r"\bmcp_\w+", (ROOT / "deploy/prometheus/alerts.yaml").read_text())) == METRICS
