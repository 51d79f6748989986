"""Times loading a site list, a decision against it, and reading the audit log."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.audit import reader, verifier
from appliance.audit.writer import AuditLog
from appliance.config.settings import Settings
from appliance.core import urls
from appliance.policy import bundle, models, requests
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy_tools import loader, replayer

DECISION_COUNT = 1000
DISTINCT_INPUT_COUNT = 10_000


def make_input(index: int, site_count: int) -> models.RequestInput:
    origin = urls.make_origin("https", f"www.site{index % site_count}.example", 443)
    request = requests.build_request("GET", origin, f"/page/{index}", {}, b"")
    request = request.model_copy(update={"started_by": "page", "initiators": [origin]})
    return models.RequestInput(token=models.Token(name="bench"), run=models.Run(id="bench"), request=request)


async def measure_decisions(directory: Path, site_count: int) -> None:
    rows = (
        f"  - {{match: '*.site{n}.example', level: read, resources: [cdn{n}.example]}}\n"
        for n in range(site_count)
    )
    (path := directory / "sites.yaml").write_text("default: deny\nsites:\n" + "".join(rows))
    start_time, durations = time.perf_counter(), []
    async with loader.open_policy(Settings(), bundle.load_bundle(path, [])) as instance:
        assert (await instance.client.query_decision(make_input(0, site_count))).is_allowed
        print(
            f"| load {site_count:,} sites, to the first decision | {time.perf_counter() - start_time:.2f} s |"
        )
        for policy_input in [make_input(index * 7919, site_count) for index in range(DECISION_COUNT)]:
            start_time = time.perf_counter()
            await instance.client.query_decision(policy_input)
            durations.append(time.perf_counter() - start_time)
        print(f"| one decision against {site_count:,} sites | {statistics.median(durations) * 1000:.2f} ms |")


async def measure_audit_log(directory: Path, record_count: int) -> None:
    key, policy_bundle = Ed25519PrivateKey.generate(), bundle.load_bundle(None, [])
    log = AuditLog(directory, "bench", key, Settings().audit_file_bytes)
    async with loader.open_policy(Settings(), policy_bundle) as instance:
        evaluator, allowed = (
            PolicyEvaluator(instance.client, log, False),
            await instance.client.query_decision(make_input(0, 1)),
        )
        inputs = [make_input(index, 10) for index in range(DISTINCT_INPUT_COUNT)]
        for index in range(record_count):
            evaluator.record_decision(inputs[index % DISTINCT_INPUT_COUNT], allowed)
    log.close()
    start_time = time.perf_counter()
    assert not verifier.verify_log(directory, [key.public_key()], [], False).problems
    print(f"| verify {record_count:,} audit lines | {time.perf_counter() - start_time:.1f} s |")
    start_time = time.perf_counter()
    assert (
        await replayer.replay_records(Settings(), policy_bundle, reader.AuditReader(directory))
    ).replayed == record_count
    print(f"| replay them, {DISTINCT_INPUT_COUNT:,} distinct | {time.perf_counter() - start_time:.1f} s |")


async def main() -> None:
    print("| Work | Time |\n|---|--:|")
    with tempfile.TemporaryDirectory() as name:
        for site_count in (10, 10_000):
            await measure_decisions(Path(name), site_count)
        for record_count in (DISTINCT_INPUT_COUNT, 1_000_000):
            await measure_audit_log(Path(name) / str(record_count), record_count)


if __name__ == "__main__":
    asyncio.run(main())
