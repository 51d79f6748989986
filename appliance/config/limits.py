"""The default and maximum of each limit."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from appliance.core.errors import LimitError

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS


def _define_limit(default: int, maximum: int, minimum: int = 1, description: str | None = None) -> Any:
    return Field(default, ge=minimum, le=maximum, description=description)


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_runs: int = _define_limit(64, 1024, description="open runs in the gateway")
    max_runs_per_token: int = _define_limit(8, 1024, description="open runs of one token")
    max_process_memory_bytes: int = _define_limit(
        2048 * MIB, 16_384 * MIB, minimum=512 * MIB, description="per Chromium process"
    )
    max_pages: int = _define_limit(16, 64, description="open at the same time")
    max_popups: int = _define_limit(16, 64, minimum=0, description="open at the same time")
    max_dialogs: int = _define_limit(1000, 100_000, minimum=0)
    max_actions: int = _define_limit(10_000, 1_000_000)
    max_queued_calls: int = _define_limit(16, 64, minimum=0)
    max_snapshot_refs: int = _define_limit(2000, 10_000)
    max_snapshot_depth: int = _define_limit(30, 100, description="depth in the snapshot, not in the DOM")
    max_snapshot_bytes: int = _define_limit(256 * KIB, 2 * MIB, minimum=KIB)
    navigation_timeout_ms: int = _define_limit(30_000, 120_000)
    action_timeout_ms: int = _define_limit(10_000, 60_000)
    wait_timeout_ms: int = _define_limit(30_000, 120_000)
    upload_timeout_ms: int = _define_limit(
        2 * MINUTE_MS, 30 * MINUTE_MS, description="for the action `upload` to copy its files"
    )
    script_timeout_ms: int = _define_limit(
        MINUTE_MS, 10 * MINUTE_MS, minimum=1000, description="uninterrupted run time of a page's script"
    )
    run_wall_time_ms: int = _define_limit(8 * HOUR_MS, 168 * HOUR_MS)
    idle_run_ttl_ms: int = Field(
        default_factory=lambda limits: min(HOUR_MS, limits["run_wall_time_ms"]),
        ge=0,
        le=168 * HOUR_MS,
        description="0 disables it; at most `run_wall_time_ms`, which also caps the default",
        json_schema_extra={"default": HOUR_MS},
    )
    close_grace_ms: int = _define_limit(5000, 30_000)
    max_requests: int = _define_limit(200_000, 20_000_000)
    max_redirects: int = _define_limit(
        18, 32, minimum=0, description="per request; above 18, Chromium's own limit applies first"
    )
    max_websockets: int = _define_limit(64, 256, minimum=0, description="open at the same time")
    max_body_bytes: int = _define_limit(
        GIB, 64 * GIB, description="per request, response or WebSocket message"
    )
    max_buffered_bytes: int = _define_limit(
        128 * MIB, 16_384 * MIB, description="in the proxy's memory, per token"
    )
    max_spooled_bytes: int = _define_limit(
        4 * GIB, 256 * GIB, description="request bodies on disk, per token"
    )
    max_holds: int = _define_limit(16, 128, minimum=0, description="approvals pending at the same time")
    max_secret_uses: int = _define_limit(200, 1000, minimum=0, description="secrets entered per run")
    max_approvals: int = _define_limit(
        10_000, 100_000, minimum=0, description="total approval requests per run"
    )
    approval_timeout_ms: int = _define_limit(
        10 * MINUTE_MS, 60 * MINUTE_MS, description="until a pending approval expires"
    )
    takeover_idle_ms: int = _define_limit(
        10 * MINUTE_MS, 60 * MINUTE_MS, description="operator inactivity that ends a run during a takeover"
    )

    max_screenshots: int = _define_limit(1000, 100_000, minimum=0)
    max_screenshot_megapixels: int = _define_limit(16, 64)
    max_screenshot_bytes: int = _define_limit(10 * MIB, 32 * MIB)
    max_uploads: int = _define_limit(200, 10_000, minimum=0)
    max_upload_bytes: int = _define_limit(256 * MIB, 16 * GIB, description="per file")
    max_upload_total_bytes: int = _define_limit(50 * GIB, 4096 * GIB)
    max_attached_upload_bytes: int = _define_limit(
        GIB, 64 * GIB, description="uploads in the sandbox at the same time"
    )
    max_stored_files: int = _define_limit(
        200, 10_000, minimum=0, description="per token, stored with `PUT /v1/files`"
    )
    max_downloads: int = _define_limit(200, 10_000, minimum=0)
    max_download_bytes: int = _define_limit(512 * MIB, 16 * GIB, description="per file")
    max_download_total_bytes: int = _define_limit(100 * GIB, 4096 * GIB)
    max_active_download_bytes: int = _define_limit(
        2 * GIB, 64 * GIB, description="downloads in progress at the same time"
    )
    file_read_timeout_ms: int = _define_limit(
        30_000, 10 * MINUTE_MS, description="for one call that reads a download or prints a PDF"
    )
    max_pdf_memory_bytes: int = _define_limit(
        GIB, 64 * GIB, minimum=128 * MIB, description="for the process that reads a PDF, including the file"
    )
    max_action_input_bytes: int = _define_limit(64 * KIB, 256 * KIB, description="per call")
    max_evaluate_result_bytes: int = _define_limit(64 * KIB, 256 * KIB)
    max_console_entries: int = _define_limit(200, 500)
    max_network_entries: int = _define_limit(1000, 10_000)
    max_blocked_patterns: int = _define_limit(32, 128, minimum=0)
    max_checkpoints: int = _define_limit(16, 64, description="the oldest is deleted when exceeded")
    max_checkpoint_url_bytes: int = _define_limit(8 * KIB, 16 * KIB)
    max_checkpoint_hash_bytes: int = _define_limit(256, KIB)
    max_checkpoint_reference_bytes: int = _define_limit(2 * KIB, 8 * KIB)

    @model_validator(mode="after")
    def _validate_idle_ttl(self) -> Self:
        if self.idle_run_ttl_ms > self.run_wall_time_ms:
            raise ValueError(
                f"idle_run_ttl_ms ({self.idle_run_ttl_ms}) exceeds run_wall_time_ms ({self.run_wall_time_ms})"
            )
        return self

    def make_error(
        self, name: str, reason: str, remediation: str, error_type: type[LimitError] = LimitError
    ) -> LimitError:
        """Returns an error that appends the setting `name` and its value to `reason`."""
        error = error_type(f"{reason} (limits.{name} is {getattr(self, name)}).", remediation)
        error.limit = name
        return error
