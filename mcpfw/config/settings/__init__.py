"""Settings, from the environment or `.env`."""

from mcpfw.config.settings.fields import Name
from mcpfw.config.settings.groups import (
    ApprovalSettings,
    AuditPathSettings,
    AuditSettings,
    CallerSettings,
    CatalogSettings,
    DaemonSettings,
    LimitSettings,
    ListenSettings,
    OpaSettings,
    OperatorSettings,
    PolicySettings,
    ServerSettings,
    Settings,
    StateSettings,
    StoreSettings,
    TelemetrySettings,
    TokenKeySettings,
    UpstreamSettings,
)
from mcpfw.config.settings.loading import load_settings, load_without_env_file

__all__ = [
    "ApprovalSettings",
    "AuditPathSettings",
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
    "ServerSettings",
    "Settings",
    "StateSettings",
    "StoreSettings",
    "TelemetrySettings",
    "TokenKeySettings",
    "UpstreamSettings",
    "load_settings",
    "load_without_env_file",
]
