"""Builds the parts of a firewall from its settings, and connects them. No lower layer imports this."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

from aiohttp import web

from mcpfw.admin.api import OperatorApi
from mcpfw.admin.approvals import ApprovalRoutes
from mcpfw.admin.approving import ApproverActions
from mcpfw.admin.authority import Authority
from mcpfw.admin.console.activity import ActivityPages
from mcpfw.admin.console.app import Console
from mcpfw.admin.console.approvals import ApprovalPages
from mcpfw.admin.console.grants import grant_routes
from mcpfw.admin.console.marks import mark_routes
from mcpfw.admin.console.remedies import Remedies
from mcpfw.admin.console.servers import server_routes
from mcpfw.admin.console.tools import tool_routes
from mcpfw.admin.described import Evaluator
from mcpfw.admin.flow import FlowRoutes
from mcpfw.admin.grants import GrantRoutes
from mcpfw.admin.marks import MarkActions
from mcpfw.admin.probes import Probes
from mcpfw.admin.remembering import GrantActions
from mcpfw.admin.tokens import OperatorTokens
from mcpfw.app.configuration import Configuration
from mcpfw.app.draining import Drain
from mcpfw.app.reload import Reloader
from mcpfw.app.server_manager import ServerManager
from mcpfw.app.telemetry.attach import start_telemetry
from mcpfw.app.token_upkeep import TokenUpkeep
from mcpfw.app.warnings import warn_of_plan
from mcpfw.app.workers import WorkerContext, is_first
from mcpfw.approvals.service import ApprovalService
from mcpfw.approvals.webhook import Webhook
from mcpfw.audit.sinks import audit_sinks
from mcpfw.audit.writer import AuditWriter
from mcpfw.callers.label_writer import LabelWriter
from mcpfw.callers.labels import CallerLabels
from mcpfw.chain.ruleset import RulesetBuilder
from mcpfw.config.keyring import TokenKeyring
from mcpfw.config.settings import Settings
from mcpfw.flow.state import FlowState
from mcpfw.front.consent.pages import SignInPages
from mcpfw.front.endpoint import Endpoint
from mcpfw.front.load import Load
from mcpfw.front.sign_in import SignIn
from mcpfw.pipeline.admission import Admission
from mcpfw.pipeline.budget import ByteBudget
from mcpfw.pipeline.limits import Limits
from mcpfw.pipeline.pipeline import Pipeline
from mcpfw.pipeline.rates import RateLimits
from mcpfw.pipeline.recording import Recorder
from mcpfw.pipeline.relay import Relay
from mcpfw.pipeline.screening import Screening
from mcpfw.pipeline.signing_in import SignInWait
from mcpfw.policy.opa.client import OpaClient
from mcpfw.protocol.wirejson import JsonLimits
from mcpfw.state.opening import open_store
from mcpfw.state.store import Store
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.upstream.server import Server
from mcpfw.util.shutdown import Shutdown


@dataclass(frozen=True)
class Firewall:
    """What the daemon serves and controls, and the parts that tests look into."""

    endpoint: Endpoint
    sign_in_routes: list[web.RouteDef]
    operator_routes: list[web.RouteDef]
    probes: Probes
    reloader: Reloader
    drain: Drain
    settings: Settings
    store: Store
    approvals: ApprovalService
    servers: Mapping[str, Server]
    load: Load
    labels: CallerLabels


async def assemble(
    configuration: Configuration,
    agents_url: str,
    operator_url: str,
    worker: WorkerContext | None,
    stack: AsyncExitStack,
) -> Firewall:
    """Closing `stack` stops every part."""
    settings = configuration.settings
    shutdown, operators = Shutdown(), OperatorTokens(settings)
    telemetry = await stack.enter_async_context(start_telemetry(settings, worker.index if worker else None))
    store = open_store(settings)
    stack.push_async_callback(store.close)
    webhook = Webhook(settings.approval_webhook_url, settings.proxy_for(settings.approval_webhook_url or ""))
    stack.push_async_callback(webhook.close)
    approvals = ApprovalService(settings, store, operator_url, webhook.announce, telemetry.receipt_step)
    label_writer = LabelWriter(settings, store, approvals.sealer)
    stack.push_async_callback(label_writer.close)
    sign_in = SignIn(settings, configuration.keys, label_writer)
    labels = CallerLabels(settings, store, approvals.sealer, sign_in.key_names)
    opa = OpaClient(settings.opa_url, settings) if settings.opa_url else None
    if opa:
        stack.push_async_callback(opa.close)

    flow = FlowState(store, approvals.keyring)
    builder = RulesetBuilder("", store, approvals, flow, shutdown=shutdown, opa=opa)
    tokens = TokenStore(store, TokenKeyring(settings), agents_url)
    manager = ServerManager(builder, tokens, telemetry.watch_server)
    stack.push_async_callback(manager.close)
    await manager.open(plan := manager.plan(configuration))
    manager.switch_to(plan)
    servers = manager.servers
    # This may migrate the audit, so it comes after the parts that can refuse their settings.
    audit = await stack.enter_async_context(AuditWriter(settings))
    await stack.enter_async_context(audit_sinks(settings, audit))
    await approvals.grants.follow(plan.scopes)  # likewise: a start that fails must end no grant
    token_upkeep = TokenUpkeep(tokens, is_first_worker=is_first(worker))
    token_upkeep.follow(configuration)
    stack.callback(token_upkeep.stop)
    if is_first(worker):
        warn_of_plan(plan)

    json_limits = JsonLimits(settings.max_json_depth, settings.max_json_nodes)
    rates = RateLimits(settings.max_requests_per_minute, store)
    admission = Admission(json_limits, rates, approvals.sealer, SignInWait(settings.approval_wait_seconds, shutdown))
    recorder = Recorder(audit)
    stack.callback(recorder.left_out.flush)
    relay = Relay(Limits(settings), Screening(recorder, approvals.rounds), shutdown)
    pipeline = Pipeline(admission, recorder, relay, ByteBudget(settings.max_held_bytes), telemetry.new_observer)

    load = Load(settings, servers, shutdown)
    evaluator = Evaluator(settings, servers, pipeline, sign_in)
    authority = Authority(servers, lambda: manager.policy.approvers)
    grants, marks = GrantActions(approvals, authority, audit, servers), MarkActions(flow, authority, audit)
    actions = ApproverActions(approvals, authority, grants, flow, audit, servers)
    approval_api = ApprovalRoutes(settings, operators, evaluator, actions)
    grant_api, flow_api = GrantRoutes(settings, operators, grants), FlowRoutes(settings, operators, marks)
    api = OperatorApi(settings, operators, servers, audit, evaluator, approval_api, grant_api, flow_api)
    remedies = Remedies(servers, lambda: manager.policy_path, settings)
    pages = [
        *ApprovalPages(settings, actions, grants, marks, labels).routes(),
        *grant_routes(grants, labels),
        *mark_routes(marks, labels),
        *ActivityPages(settings, servers, audit, recorder.left_out, labels, remedies).routes(),
        *tool_routes(servers),
        *server_routes(servers),
    ]
    console = Console(settings, operator_url, operators, store, audit, pages)
    return Firewall(
        endpoint=Endpoint(settings, servers, pipeline, sign_in, load),
        sign_in_routes=SignInPages(settings, servers, sign_in, tokens, audit).routes(),
        operator_routes=[*api.routes(), *console.routes(), *telemetry.routes()],
        probes=Probes(servers, audit, store, shutdown),
        reloader=Reloader(settings, manager, sign_in, operators, approvals.grants, audit, token_upkeep, worker),
        drain=Drain(settings.drain_seconds, shutdown, load, relay),
        settings=settings,
        store=store,
        approvals=approvals,
        servers=servers,
        load=load,
        labels=labels,
    )
