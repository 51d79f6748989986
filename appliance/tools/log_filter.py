"""The filters of `browser_observe`. An entry that a filter omits stays in its log for a later call."""

import re
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from appliance.browser.page_logs import ConsoleEntry, Level, NetworkEntry
from appliance.browser.tab import Tab
from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.runs.run import Run
from appliance.vault.redaction import Redactor

_LEVELS = get_args(Level.__value__)


def _parse_status(value: object) -> str:
    status = str(value).strip().lower()
    if not re.fullmatch(r"all|failed|[1-5](xx|[0-9]{2})", status):
        raise ValueError('specify a code such as "404", a class such as "5xx", "failed" or "all"')
    return status


class LogFilter(ApiModel):
    level: Level | None = None
    """The minimum level of a console entry."""
    status: Annotated[str, BeforeValidator(_parse_status)] | None = None
    url: str | None = Field(None, min_length=1, max_length=2000)

    def take_entries(self, run: Run, tab: Tab) -> dict[str, Any]:
        """Returns the reply fields for the matching entries, and adds a note that counts the others."""
        redactor = run.credentials.build_redactor()
        console = tab.console.take(self._matches_console_entry)
        network = tab.network.take(lambda entry: self._matches_network_entry(entry, redactor))
        overflows = tab.console.take_overflow(), tab.network.take_overflow(self._filters_requests)
        if note := self._format_omissions(tab):
            run.events.add("note", note, category="omitted-log-entries")
        return {
            "console": [entry.line for entry in console],
            "network": [entry.line for entry in network],
            "truncated": any(overflows),
        }

    @property
    def _filters_requests(self) -> bool:
        return bool(self.status or self.url)

    def _matches_console_entry(self, entry: ConsoleEntry) -> bool:
        return _LEVELS.index(entry.level) >= _LEVELS.index(self.level or _LEVELS[0])

    def _matches_network_entry(self, entry: NetworkEntry, redactor: Redactor) -> bool:
        if not self._filters_requests:
            return not entry.is_successful_subresource
        # Matching the original URL would let the agent test a secret in it, one character at a time.
        if self.url and not urls.matches_any_pattern([redactor.redact_text(entry.url)], [self.url]):
            return False
        if self.status == "failed":
            return entry.has_failed
        status_class = f"{entry.outcome // 100}xx" if isinstance(entry.outcome, int) else None
        return self.status in (None, "all", str(entry.outcome)) or self.status == status_class

    def _format_omissions(self, tab: Tab) -> str:
        request_noun = "request" if self._filters_requests else "successful subresource"
        counts = {
            "console message": len(tab.console.list_entries()),
            request_noun: len(tab.network.list_entries()),
        }
        parts = [f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
        return f'omitted {" and ".join(parts)}. To list them, pass only status "all"' if parts else ""
