import pytest

from appliance.config.budget import Budget
from appliance.config.limits import HOUR_MS, Limits
from appliance.core.errors import LimitError


def test_rejected_charge_names_the_setting_and_consumes_nothing():
    budget = Budget(Limits(max_actions=3))
    budget.charge("max_actions", 2)
    with pytest.raises(LimitError) as raised:
        budget.charge("max_actions", 2)
    assert (
        raised.value.reason == "this run has used 2 actions and cannot use 2 more (limits.max_actions is 3)."
    )
    assert raised.value.limit == "max_actions" and budget.get_remaining("max_actions") == 1


def test_warning_is_given_once_at_80_percent():
    budget = Budget(Limits(max_actions=10, max_dialogs=0))
    budget.charge("max_actions", 7)
    budget.charge("max_dialogs", 0)
    assert budget.drain_warnings() == []
    budget.charge("max_actions")
    assert budget.drain_warnings() == ["this run has used 80% of limits.max_actions (10)"]
    budget.charge("max_actions")
    assert budget.drain_warnings() == []


def test_no_related_default_ends_a_job_first():
    limits = Limits()
    assert limits.max_upload_total_bytes >= limits.max_uploads * limits.max_upload_bytes
    assert limits.max_download_total_bytes >= limits.max_downloads * limits.max_download_bytes
    assert limits.max_spooled_bytes >= limits.max_body_bytes > limits.max_download_bytes
    assert limits.max_body_bytes >= limits.max_attached_upload_bytes >= limits.max_upload_bytes
    assert limits.max_active_download_bytes >= limits.max_download_bytes
    assert limits.max_stored_files >= limits.max_uploads and limits.max_approvals >= limits.max_actions
    assert min(limits.max_popups, limits.max_websockets) >= limits.max_pages


@pytest.mark.parametrize(
    ("settings", "expected_ms"),
    [
        ({}, HOUR_MS),
        ({"run_wall_time_ms": 60_000}, 60_000),
        ({"idle_run_ttl_ms": 0}, 0),
        ({"idle_run_ttl_ms": 2 * HOUR_MS}, 2 * HOUR_MS),
    ],
)
def test_idle_default_is_capped_by_wall_time(settings, expected_ms):
    assert Limits(**settings).idle_run_ttl_ms == expected_ms
