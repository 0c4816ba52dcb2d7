"""What the log says, at start-up and at each reload, of rules that may not do what their author meant."""

from mcpfw.app.server_manager import Plan
from mcpfw.chain.ruleset import warn_of_idle_filters
from mcpfw.config.servers import Command
from mcpfw.policy.own_folder import exposing_folders
from mcpfw.util import log
from mcpfw.util.text import short_name

_EXPOSED = "it could reach the firewall's keys; move the firewall's folder out of this one, or confine the server"
_UNLIMITED = "who is not in APPROVERS; if the name is misspelt, that approver has no limits"


def warn_of_plan(plan: Plan) -> None:
    settings = plan.configuration.settings
    warn_of_idle_filters(plan.policy, has_opa=settings.opa_url is not None)
    for problem in plan.policy.unknown_servers(plan.servers) if settings.servers_path else ():
        log.warning("unknown_server", problem=problem)
    for problem in settings.unknown_approvers():
        log.warning("unknown_approver", problem=problem)
    for name in plan.policy.approvers.people.keys() - set(map(str.casefold, settings.approvers)):
        log.warning("unknown_approver", problem=f"the policy's approvers.people has {short_name(name)}, {_UNLIMITED}")
    for planned in plan.servers.values():
        with log.about_server(planned.config.label):
            for tool in planned.ruleset.catalog.tools.values():
                if tool.problem:
                    log.warning("tool_off", tool_name=short_name(tool.name), problem=tool.problem)
                for problem in tool.warnings:
                    log.warning("schema_read_leniently", tool_name=short_name(tool.name), problem=problem)
            if settings.servers_path and isinstance(command := planned.config.connection, Command):
                for folder in exposing_folders(settings.servers_path.parent, command):
                    log.warning("own_folder_exposed", folder=str(folder), effect=_EXPOSED)
