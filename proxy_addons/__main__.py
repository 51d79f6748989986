"""Runs the proxy until the tool server disconnects: `python -m proxy_addons DESCRIPTOR CONFIG`."""

import asyncio
import gc
import logging
import socket
import sys
from pathlib import Path
from typing import Any

from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.proxy.mode_servers import ServerInstance

from appliance.audit.writer import AuditLog
from appliance.core import logs, tasks
from appliance.egress.messages import ProxyConfig
from appliance.egress.rpc import RpcConnection
from appliance.policy.client import PolicyClient
from appliance.policy.evaluator import PolicyEvaluator
from appliance.storage import keys
from proxy_addons.connection.alpn import AlpnSelector
from proxy_addons.connection.client_certificates import ClientCertificatePresenter
from proxy_addons.connection.draining import RequestDrainer
from proxy_addons.connection.pinning import AddressPinner
from proxy_addons.connection.protocols import HttpLayerSelector
from proxy_addons.connection.revocation import ConnectionRevoker
from proxy_addons.control import ControlHandler
from proxy_addons.patches.installation import install_patches
from proxy_addons.request.approvals import ApprovalRequester
from proxy_addons.request.authorizer import RequestAuthorizer
from proxy_addons.request.bound_secrets import BoundSecretAuthorizer
from proxy_addons.request.enforcement import PolicyEnforcer
from proxy_addons.request.upstream import UpstreamRouter
from proxy_addons.request.websockets import WebSocketFilter
from proxy_addons.request.writes import WriteReporter
from proxy_addons.response.challenges import ChallengeReporter
from proxy_addons.response.failures import FailureReporter
from proxy_addons.response.redirects import RedirectTracker
from proxy_addons.response.reflected_secrets import ReflectedSecretRedactor
from proxy_addons.response.streaming import ResponseStreamer
from proxy_addons.state.labels import ThreadedLabelStore

TCP_TIMEOUT_SECONDS = 365 * 86_400


def create_addons(
    evaluator: PolicyEvaluator, revoker: ConnectionRevoker, drainer: RequestDrainer, server: Proxyserver
) -> list[object]:
    """Returns the addons in the order in which mitmproxy calls their hooks."""
    approvals, streamer = ApprovalRequester(evaluator), ResponseStreamer(server)
    authorizer = RequestAuthorizer(evaluator, revoker, approvals)
    return [
        # First, so that its default denial is set before any other addon can raise.
        PolicyEnforcer(authorizer, BoundSecretAuthorizer(evaluator, authorizer)),
        UpstreamRouter(),
        HttpLayerSelector(),
        AlpnSelector(),
        AddressPinner(),
        streamer,
        WebSocketFilter(revoker),
        ReflectedSecretRedactor(streamer),
        RedirectTracker(),
        WriteReporter(),
        ChallengeReporter(),
        FailureReporter(),
        approvals,
        revoker,
        drainer,
        server,
        TlsConfig(),
        ClientCertificatePresenter(),
    ]


async def run_proxy(rpc: RpcConnection, config: ProxyConfig) -> None:
    signing_key = keys.read_private_key(config.signing_key)
    audit = AuditLog(config.state_dir, "proxy", signing_key, config.audit_file_bytes)
    evaluator = PolicyEvaluator(PolicyClient(config.policy), audit, config.audit_values)
    labels = ThreadedLabelStore(config.state_dir, audit)
    install_patches()
    master = Master(Options(confdir=str(config.ca_dir), mode=[], server=False, rawtcp=False, http3=False))
    server = Proxyserver()
    revoker = ConnectionRevoker(evaluator, server)
    drainer = RequestDrainer()
    master.addons.add(*create_addons(evaluator, revoker, drainer, server))
    master.options.update(
        connection_strategy="lazy",
        body_size_limit=str(config.limits.max_body_bytes),
        # An idle timeout would close the connection of a slow write, and Chromium would resend the write.
        tcp_timeout=TCP_TIMEOUT_SECONDS,
        ssl_verify_upstream_trusted_ca=str(config.upstream_roots),
    )
    await master.running()
    # Excludes the imported modules from the garbage collections that `BufferAccountant` triggers.
    gc.freeze()
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    tasks.start_background(audit.sign_periodically())
    server_instance: ServerInstance[Any] = ServerInstance.make("regular", server)
    control = ControlHandler(config, rpc, evaluator, audit, labels, revoker, drainer, server_instance)
    try:
        await rpc.serve(control.handle_message)
    finally:
        await evaluator.client.close()


if __name__ == "__main__":
    proxy_config = ProxyConfig.model_validate_json(Path(sys.argv[2]).read_bytes())
    # mitmproxy's warnings quote data from pages, and each failure is reported to the agent anyway.
    logs.configure_logging(root_level=logging.ERROR)
    logs.set_verbose(proxy_config.verbose)
    asyncio.run(run_proxy(RpcConnection(socket.socket(fileno=int(sys.argv[1]))), proxy_config))
