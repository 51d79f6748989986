"""Serves Prometheus metrics, and records each tool call in a histogram and in the log."""

import logging
from collections.abc import Iterator
from typing import override

import prometheus_client as prometheus
from fastapi import APIRouter, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from appliance.egress.messages import DecisionCounts
from appliance.gateway.gateway import Gateway
from appliance.runs.caller import Caller
from appliance.server.access_control import BEARER_DEPENDENCIES

log = logging.getLogger(__name__)


class _GatewayCollector(Collector):
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._proxy_counts = DecisionCounts()

    async def refresh_proxy_counts(self) -> None:
        """Queries the proxy, which `collect` cannot do because it is synchronous."""
        proxy = await self._gateway.proxies.get_proxy()
        if isinstance(response := await proxy.request(DecisionCounts()), DecisionCounts):
            self._proxy_counts = response

    @override
    def collect(self) -> Iterator[Metric]:
        gateway = self._gateway
        yield GaugeMetricFamily("fumehood_runs", "Open runs.", gateway.runs.count)
        decisions = CounterMetricFamily(
            "fumehood_decisions", "Policy decisions.", labels=["package", "decision", "rule"]
        )
        gateway_counts = [(*key, count) for key, count in gateway.evaluator.decision_counts.items()]
        for *labels, count in [*self._proxy_counts.decisions, *gateway_counts]:
            decisions.add_metric([str(label) for label in labels], count)
        yield decisions
        reloads = CounterMetricFamily(
            "fumehood_policy_reloads", "Changes to the policy's files.", labels=["outcome"]
        )
        for outcome in ("loaded", "refused"):
            reloads.add_metric([outcome], gateway.policy.reload_counts[outcome])
        yield reloads
        policy = GaugeMetricFamily("fumehood_policy_info", "The active policy.", labels=["digest"])
        policy.add_metric([gateway.policy.active.bundle.digest], 1)
        yield policy


def create_router(gateway: Gateway) -> APIRouter:
    router = APIRouter(dependencies=BEARER_DEPENDENCIES)
    registry, collector = prometheus.CollectorRegistry(), _GatewayCollector(gateway)
    registry.register(collector)
    prometheus.ProcessCollector(registry=registry)
    call_durations = prometheus.Histogram(
        "fumehood_call_seconds", "Tool calls.", ["tool", "outcome"], registry=registry
    )

    def record_call(caller: Caller, tool_name: str, outcome: str, duration_seconds: float) -> None:
        call_durations.labels(tool_name, outcome).observe(duration_seconds)
        fields = {"event": "call", "token": caller.token.name, "tool": tool_name, "outcome": outcome}
        log.info("call", extra={"fields": fields | {"ms": round(duration_seconds * 1000)}})

    gateway.runs.call_finished.connect(record_call)

    @router.get("/metrics", name="metrics", response_class=Response)
    async def get_metrics() -> Response:
        await collector.refresh_proxy_counts()
        return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    return router
