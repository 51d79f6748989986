"""Follows a remediation's text as an operator would, without the product's editor."""

import json
import re
import shlex

import yaml

from appliance.policy import bundle, patterns

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ENTRY = rf"the entry (?P<entry>{_QUOTED})"

# The ids of `allow` decisions, and of rules that no edit of the site list satisfies.
_RULES_WITHOUT_REMEDIATION = {
    *("action", "download", "upload", "exempt", "unnamed", "run-grant"),
    *("service-worker", "labelled-evaluate", "upload-no-site", "secret-after-evaluate"),
}


def list_remediable_rules():
    """Returns the package and the id of each built-in rule, unless it is listed as having no remediation."""
    return {
        (re.search(r"^package (.+)", text, re.MULTILINE)[1], rule)
        for text in bundle.load_bundle(None, []).files.values()
        for rule in re.findall(r'"rule":\s*"([^"]+)"', text)
        if rule not in _RULES_WITHOUT_REMEDIATION
    }


class OperatorSiteList:
    def __init__(self, text, flags=()):
        self.document = yaml.safe_load(text)
        self.document.setdefault("sites", [])
        self.flags = list(flags)

    def format_yaml(self):
        return yaml.safe_dump(self.document)

    def apply_remediation(self, text):
        for step in text.split(", and "):
            self._apply_step(step)

    def _apply_step(self, step):
        if match := re.fullmatch(r"this site: (- \{.*\})", step):
            self.document["sites"] += yaml.safe_load(match[1])
        elif match := re.fullmatch(rf"a copy of {_ENTRY} that has (?P<fields>\{{.*\}})", step):
            self.document["sites"].append(self._find_entry(match["entry"]) | yaml.safe_load(match["fields"]))
        elif match := re.fullmatch(rf"`(?P<pair>\w+: \w+)` in {_ENTRY}", step):
            self._find_entry(match["entry"]).update(yaml.safe_load(match["pair"]))
        elif match := re.fullmatch(
            rf"(?P<value>{_QUOTED}) (?P<verb>added to|removed from) `(?P<key>\w+)` in {_ENTRY}", step
        ):
            entry, value = self._find_entry(match["entry"]), json.loads(match["value"])
            items = list(_as_list(entry.get(match["key"], [])))
            items.append(value) if match["verb"] == "added to" else items.remove(value)
            entry[match["key"]] = items
        elif match := re.fullmatch(rf"the entries ({_QUOTED}) and ({_QUOTED}) merged into one", step):
            first, second = map(self._find_entry, match.groups())
            self.document["sites"].remove(second)
            first["match"] = _as_list(first["match"]) + _as_list(second["match"])
        else:
            self._apply_flag_step(shlex.split(step))

    def _apply_flag_step(self, words):
        match words:
            case ["--site", new]:
                self.flags.append(new)
            case ["--site", old, "removed"]:
                self.flags.remove(old)
            case ["--site", new, "in", "place", "of", "--site", old]:
                self.flags[self.flags.index(old)] = new
            case _:
                raise AssertionError(f"an operator cannot follow the step {words}")

    def _find_entry(self, quoted_name):
        (entry,) = [
            entry
            for entry in self.document["sites"]
            if str(patterns.parse_pattern(_as_list(entry["match"])[0])) == json.loads(quoted_name)
        ]
        return entry


def _as_list(value):
    return value if isinstance(value, list) else [value]
