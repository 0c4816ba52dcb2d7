"""Settings, from the environment or `.env`."""

from mcpfw.settings.fields import Name
from mcpfw.settings.groups import (
    ApprovalSettings,
    AuditSettings,
    CallerSettings,
    CatalogSettings,
    DaemonSettings,
    LimitSettings,
    ListenSettings,
    OpaSettings,
    OperatorSettings,
    PolicySettings,
    Settings,
    StateSettings,
    TelemetrySettings,
    UpstreamSettings,
)
from mcpfw.settings.loading import load_settings, load_without_env_file

__all__ = [
    "ApprovalSettings",
    "AuditSettings",
    "CallerSettings",
    "CatalogSettings",
    "DaemonSettings",
    "LimitSettings",
    "ListenSettings",
    "Name",
    "OpaSettings",
    "OperatorSettings",
    "PolicySettings",
    "Settings",
    "StateSettings",
    "TelemetrySettings",
    "UpstreamSettings",
    "load_settings",
    "load_without_env_file",
]
