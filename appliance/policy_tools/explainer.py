"""Explains the decision for a simulated request or an audit record: its rule, site and remediation."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

from ada_url import URL
from pydantic import Field

from appliance.audit import reader
from appliance.config.settings import Settings
from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.core.errors import InputError
from appliance.policy import addresses, models, requests, syntax
from appliance.policy.instance import PolicyInstance
from appliance.policy.models import INPUT_BY_PACKAGE, Decision, PolicyInput


class Explanation(ApiModel):
    decision: str
    rule: str
    reason: str
    file: str | None = None
    line: int | None = None
    site: str | None = None
    """The matching site list entry and its location."""
    label: str | None = None
    remediation: str | None = Field(None, alias="mend")
    notes: list[str] = []
    input: dict[str, Any]


@dataclass
class SimulatedRequest:
    """A request that is described on the command line and never sent."""

    method: str
    url: str
    token: models.Token
    page: str | None
    data: str | None
    by_script: bool
    after_input: bool
    address: str | None

    def build_input(self, settings: Settings) -> PolicyInput:
        method, origin = self.method.upper(), _parse_origin(self.url)
        if not re.fullmatch("[A-Z]{3,16}", method):
            raise InputError(
                f"{self.method[:40]} is not an HTTP method.", "Give one such as GET, then the URL."
            )
        url, is_socket = URL(self.url), self.url.lower().startswith("ws")
        headers = {"upgrade": "websocket"} if is_socket else {}
        by_script = self.by_script or is_socket or method not in ("GET", "POST")
        headers["sec-fetch-mode"] = "cors" if by_script else "navigate"
        if self.data is not None:
            is_json = self.data.lstrip().startswith(("{", "["))
            headers["content-type"] = "application/json" if is_json else "application/x-www-form-urlencoded"
        request = requests.build_request(
            method, origin, url.pathname + url.search, headers, (self.data or "").encode(errors="replace")
        )
        page = _parse_origin(self.page) if self.page else origin if by_script or method != "GET" else None
        try:
            ip_addresses = (
                [ip_address(self.address)]
                if self.address
                else addresses.resolve_without_dns(origin.host, settings.hosts)
            )
        except ValueError as error:
            raise InputError(f"--address: {error}.") from error
        overrides = {
            "addresses": models.classify_addresses(ip_addresses, settings.public_networks),
            "started_by": "page" if page else "agent",
            "initiators": [page] if page else [],
        }
        run = models.Run(
            id="explain", pages=[page] if page else [], inputs=[page or origin] * self.after_input
        )
        return models.RequestInput(token=self.token, run=run, request=request.model_copy(update=overrides))


def parse_audited_input(record: reader.Record) -> PolicyInput:
    if record["kind"] != "decision":
        raise InputError(
            f"the audit record has the kind {record['kind']}, not decision.", "Give the id of a decision."
        )
    policy_input = INPUT_BY_PACKAGE[record["package"]].model_validate(record["input"])
    if record.get("valuesWithheld") and isinstance(policy_input, models.RequestInput):
        policy_input.request = policy_input.request.model_copy(update={"fields": {}})
    return policy_input


async def explain_decision(
    instance: PolicyInstance, policy_input: PolicyInput, record: reader.Record | None = None
) -> Explanation:
    """For a `record`, explains the recorded decision, and adds a note if the current policy's differs."""
    decision = await instance.client.query_decision(policy_input)
    notes = (
        [await _describe_evaluation_error(instance, policy_input)] if decision.rule == "policy-error" else []
    )
    if record and (record["decision"], record["rule"]) != (decision.decision, decision.rule):
        qualifier = ", without the values that the audit log omits," * bool(record.get("valuesWithheld"))
        notes.append(f"This policy{qualifier} would now decide {decision.decision} (rule {decision.rule}).")
        decision = Decision(decision=record["decision"], rule=record["rule"], reason=record["reason"])
    if isinstance(policy_input, models.RequestInput) and not policy_input.request.addresses and not record:
        notes.append(
            "The host name was not resolved. If its address is not public, give that with --address."
        )
    serialized_input = policy_input.model_dump(mode="json")
    explanation = Explanation(**decision.model_dump(), notes=notes, input=serialized_input)
    explanation.file, explanation.line = await _locate_rule(instance, policy_input.package, decision)
    explanation.site = await _describe_site(instance, serialized_input)
    if not (decision.is_allowed or decision.remediation):
        explanation.remediation = _get_default_remediation(decision, explanation.file)
    return explanation


def _parse_origin(url: str) -> urls.Origin:
    if re.match("(http|ws)s?://", url, re.IGNORECASE) and (origin := urls.parse_origin(url)):
        return origin
    raise InputError(f"{url[:100]} is not an absolute URL.", "Write it like https://example.com/path")


async def _locate_rule(
    instance: PolicyInstance, package: str, decision: Decision
) -> tuple[str | None, int | None]:
    """Returns the rule's file and line. For `allow`, that is the package's `decision` or `exempt`."""
    name = "exempt" if decision.rule == "exempt" else "decision"
    candidates = await instance.opa.parser.parse_containing(
        name if decision.is_allowed else f'"{decision.rule}"'
    )
    modules = [module for module in candidates if module.package_name == package]
    if decision.is_allowed:
        locations = [
            (module.name, syntax.get_line(rule))
            for module in modules
            for rule in module.rules
            if rule["head"].get("name") == name
        ]
    else:
        locations = [
            (file, line) for rule_id, file, line in syntax.find_rule_ids(modules) if rule_id == decision.rule
        ]
    return (
        (str(instance.bundle.source_paths[locations[0][0]]), locations[0][1]) if locations else (None, None)
    )


async def _describe_site(instance: PolicyInstance, serialized_input: dict[str, Any]) -> str | None:
    if not (origin := reader.get_subject_origin({"input": serialized_input})):
        return None
    query = {
        "query": "entry := data.fumehood.sites.of(input.origin)",
        "input": serialized_input | {"origin": origin},
    }
    for result in (await instance.client.post("query", query)).get("result") or []:
        site_index, site_list = result["entry"].get("id"), instance.bundle.site_list
        if site_index is None:
            return f"not listed, so the default: {site_list.default}"
        source = site_list.sites[site_index].source if site_index >= 0 else "--site"
        return f"{result['entry']['name']} ({source})"
    return None


async def _describe_evaluation_error(instance: PolicyInstance, policy_input: PolicyInput) -> str:
    path = f"data/{policy_input.package.replace('.', '/')}/decision?strict-builtin-errors=true"
    for interpretation in policy_input.list_interpretations(instance.client.address.reads_cause):
        response = await instance.client.post(path, {"input": interpretation.model_dump(mode="json")})
        for error in response.get("errors", []):
            location = error.get("location", {})
            source_path = instance.bundle.source_paths.get(location.get("file"))
            return f"{source_path}:{location.get('row')}: {error['message']}"
    return f"{policy_input.package} returns an undefined or malformed `decision` for this input."


def _get_default_remediation(decision: Decision, file: str | None) -> str:
    if decision.rule.startswith("floor-"):
        return "nothing: built-in deny rules cannot be overridden"
    if not file:
        return "no policy change: the reason describes the failure"
    return f'a change to that rule, or `exempt contains "{decision.rule}" if {{ … }}` in custom/'
