"""Proposes the smallest site list that would have allowed the audited requests and actions."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from appliance.audit import reader
from appliance.policy_tools.replayer import is_policy_decision


@dataclass
class SiteUsage:
    is_listed: bool = False
    has_writes: bool = False
    private: bool = False
    trusted: bool = False
    evaluate: bool = False
    was_denied: bool = False
    resources: set[str] = field(default_factory=set)
    signin: set[str] = field(default_factory=set)


class Learner:
    def __init__(self, records: Iterable[reader.Record]) -> None:
        self._entries: dict[str, SiteUsage] = defaultdict(SiteUsage)
        self._labeled_tokens: set[str | None] = set()
        for record in records:
            if record.get("event") in ("cleared", "created"):
                self._labeled_tokens.discard(reader.get_token_name(record))
            elif is_policy_decision(record) and record["rule"] != "service-worker":
                self._add_record(record)

    def list_sites(self) -> list[dict[str, Any]]:
        entries = {name: entry for name, entry in sorted(self._entries.items()) if entry.is_listed}
        return [self._serialize_site(name, entry) for name, entry in entries.items()]

    def format_yaml(self) -> str:
        lines = ["# Proposed from the audit log. Review it: it includes requests made by hostile pages."]
        lines += ["default: deny", "sites:"]
        for site in self.list_sites():
            for index, (key, value) in enumerate(site.items()):
                names = [value] if key == "match" else value if isinstance(value, list) else []
                denied = [name for name in names if self._entries[name].was_denied]
                comment = (
                    f"  # was denied{f': {", ".join(denied)}' if key != 'match' else ''}" if denied else ""
                )
                yaml_value = value if key == "level" else json.dumps(value)
                lines.append(f"  {' ' if index else '-'} {key}: {yaml_value}{comment}")
        return "\n".join(lines)

    def _add_record(self, record: reader.Record) -> None:
        policy_input = record["input"]
        if request := policy_input.get("request"):
            if request["kind"] != "connection" and not request["beacon"]:
                self._add_request(record, request)
        elif action := policy_input.get("action"):
            origins = [action["destination"]]
            if action["effect"] not in ("navigate", "move"):
                origins += [action["page"], (action["element"] or {}).get("origin")]
            for origin in filter(None, origins):
                self._add_origin(record, origin).evaluate |= action["effect"] == "evaluate"
        else:
            for origin in filter(None, (policy_input["file"]["origin"], policy_input["file"]["source"])):
                self._add_origin(record, origin).has_writes = True

    def _add_request(self, record: reader.Record, request: dict[str, Any]) -> None:
        name = reader.format_origin(request)
        entry, other_initiators = (
            self._entries[name],
            [
                initiator
                for initiator in map(reader.format_origin, request["initiators"])
                if initiator != name
            ],
        )
        entry.private |= any(not address["public"] for address in request["addresses"])
        listed_initiators = [
            initiator for initiator in other_initiators if self._entries[initiator].is_listed
        ]
        is_resource = listed_initiators and not (request["navigation"] or request["write"])
        if is_resource:
            self._entries[listed_initiators[0]].resources.add(name)
            entry.was_denied |= record["decision"] != "allow"
        if entry.private or not is_resource:
            self._add_origin(record, request)
        if entry.private and request["navigation"]:
            entry.signin.update(other_initiators)
        entry.has_writes |= request["write"]
        if entry.private:
            self._labeled_tokens.add(reader.get_token_name(record))

    def _add_origin(self, record: reader.Record, origin: dict[str, Any]) -> SiteUsage:
        entry = self._entries[reader.format_origin(origin)]
        entry.is_listed = True
        entry.was_denied |= record["decision"] != "allow"
        entry.trusted |= reader.get_token_name(record) in self._labeled_tokens
        return entry

    def _serialize_site(self, name: str, entry: SiteUsage) -> dict[str, Any]:
        def is_needed(resource: str) -> bool:
            other = self._entries[resource]
            return not other.is_listed or other.private or not other.trusted

        optional = {
            "private": entry.private,
            "trusted": entry.trusted and not entry.private,
            "evaluate": entry.evaluate,
            "resources": sorted(filter(is_needed, entry.resources)),
            "signin": sorted(entry.signin),
        }
        # A labeled token cannot evaluate scripts, so a site on which it did must not be sensitive.
        sensitivity = {"sensitive": False} if entry.private and entry.evaluate else {}
        return (
            {"match": name, "level": "write" if entry.has_writes else "read"}
            | {key: value for key, value in optional.items() if value}
            | sensitivity
        )
