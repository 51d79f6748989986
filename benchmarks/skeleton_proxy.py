"""The baseline's proxy: mitmproxy's core, with one OPA query for each request. Prints its port."""

import asyncio
import sys
from pathlib import Path

# Importing the package keeps mitmproxy's other addons out.
from proxy_addons.request import attributes  # isort: skip

from mitmproxy import http
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.master import Master
from mitmproxy.options import Options

from appliance.egress import certificates
from appliance.policy import models
from appliance.policy.client import PolicyAddress, PolicyClient
from proxy_addons.connection.protocols import HttpLayerSelector


class PolicyAddon:
    def __init__(self, policy: PolicyClient) -> None:
        self._policy = policy

    async def request(self, flow: http.HTTPFlow) -> None:
        token, run = models.Token(name="baseline", labels=[]), models.Run(id="baseline", pages=[], inputs=[])
        await self._policy.query_decision(
            models.RequestInput(token=token, run=run, request=attributes.build_policy_request(flow))
        )

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        flow.response.stream = True


async def main(policy: PolicyClient, directory: str) -> None:
    certificates.create_ca(Path(directory))
    options = Options(
        confdir=directory, listen_host="127.0.0.1", listen_port=0, http2=False, ssl_insecure=True
    )
    master, server = Master(options), Proxyserver()
    master.addons.add(PolicyAddon(policy), HttpLayerSelector(), server, TlsConfig())
    master.options.update(connection_strategy="lazy")
    await server.setup_servers()
    await master.running()
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    print(server.listen_addrs()[0][1], flush=True)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(PolicyClient(PolicyAddress.model_validate_json(sys.argv[1])), sys.argv[2]))
