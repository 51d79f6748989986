"""Tracks a run's usage of the limits that accumulate over its lifetime."""

from collections import Counter

from appliance.config.limits import Limits

WARNING_PERCENT = 80


def get_warning_threshold(limit: int) -> int:
    """Returns the smallest usage that is at least WARNING_PERCENT of `limit`."""
    return -(-limit * WARNING_PERCENT // 100)


class Budget:
    """Each `name` is a field of `Limits`. A rejected charge consumes nothing."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._usage: Counter[str] = Counter()
        self._warned_names: set[str] = set()

    def get_remaining(self, name: str) -> int:
        return int(getattr(self._limits, name) - self._usage[name])

    def require(self, name: str, amount: int = 1) -> None:
        if amount > self.get_remaining(name):
            unit = name.removeprefix("max_").replace("_total_", " ")
            reason = f"this run has used {self._usage[name]} {unit} and cannot use {amount} more"
            raise self._limits.make_error(name, reason, "Close it and open another.")

    def charge(self, name: str, amount: int = 1) -> None:
        self.require(name, amount)
        self._usage[name] += amount

    def set_usage(self, name: str, usage: int) -> None:
        """Records the usage of a limit that is measured and enforced elsewhere."""
        self._usage[name] = usage

    def drain_warnings(self) -> list[str]:
        """Returns a warning for each limit whose usage has reached WARNING_PERCENT, once per limit."""
        warnings = []
        for name, usage in self._usage.items():
            limit = getattr(self._limits, name)
            if usage and usage >= get_warning_threshold(limit) and name not in self._warned_names:
                self._warned_names.add(name)
                warnings.append(f"this run has used {usage * 100 // limit}% of limits.{name} ({limit})")
        return warnings
