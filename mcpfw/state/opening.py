"""Chooses the state store."""

from mcpfw.config.settings import StoreSettings
from mcpfw.state.sqlite import SqliteStore, state_path
from mcpfw.state.store import Store


def open_store(settings: StoreSettings) -> Store:
    """Redis is not reached until it is needed, so the daemon starts without it."""
    if not settings.state_url:
        return SqliteStore(state_path(settings.audit_db_path))
    from mcpfw.state.redis import RedisStore  # its client takes memory that others need not spend

    return RedisStore(settings.state_url, settings.namespace)
