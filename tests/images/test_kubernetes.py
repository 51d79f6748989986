"""Validates the manifests with a real API server, and runs three replicas behind their HAProxy config."""

import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import rsa

from appliance.config import settings
from appliance.storage import keys
from harness.clients import RestClient, connect_http, wait_until
from harness.programs import ROOT, find_free_port, install_conda_packages, install_debian_package, run_command
from harness.server_process import ServerProcess, get_http_status

MANIFESTS = ROOT / "images/kubernetes"
SITES = 'default: write\nsites: [{match: "intranet.test:*", level: write, private: true}]'


def start_process(stack, *command, **options):
    process = stack.enter_context(
        subprocess.Popen(
            [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        )
    )
    stack.callback(process.kill)


def test_manifest_settings_are_valid(monkeypatch):
    pod = list(yaml.safe_load_all((MANIFESTS / "gates.yaml").read_text()))[-1]["spec"]["template"]["spec"]
    monkeypatch.setattr(
        os,
        "environ",
        {item["name"]: item.get("value", "gate-0") for item in pod["containers"][0]["env"]}
        | {"HOME": "/tmp"},
    )
    loaded = settings.load_settings()
    assert loaded.drain_ms + loaded.limits.close_grace_ms < pod["terminationGracePeriodSeconds"] * 1000


@pytest.mark.long
@pytest.mark.timeout(600)
def test_api_server_admits_pods_as_restricted(stack, tmp_path):
    programs = install_conda_packages(
        "kubernetes", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"
    )
    etcd_url, port = f"http://127.0.0.1:{find_free_port()}", find_free_port()
    (key := tmp_path / "key.pem").write_bytes(keys.encode_private_pem(rsa.generate_private_key(65537, 2048)))
    (tmp_path / "public.pem").write_text(
        keys.encode_public_pem(rsa.generate_private_key(65537, 2048).public_key())
    )
    (tmp_path / "tokens").write_text("for-this-test,admin,1,system:masters\n")
    address_options = f"--data-dir={tmp_path}/etcd", f"--listen-peer-urls=http://127.0.0.1:{find_free_port()}"
    start_process(
        stack,
        programs / "etcd",
        *address_options,
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
    )
    options = f"""--etcd-servers={etcd_url} --cert-dir={tmp_path} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
    --endpoint-reconciler-type=none --token-auth-file={tmp_path}/tokens --service-account-issuer=test --service-account-key-file={tmp_path}/public.pem
    --service-account-signing-key-file={key} --disable-admission-plugins=ServiceAccount --service-cluster-ip-range=127.1.0.0/24"""
    start_process(stack, programs / "kube-apiserver", *options.split())

    def run_kubectl(*arguments, **options):
        server = (
            f"--server=https://127.0.0.1:{port}",
            "--token=for-this-test",
            f"--certificate-authority={tmp_path}/apiserver.crt",
        )
        return run_command(
            programs / "kubectl",
            *server,
            f"--cache-dir={tmp_path}/cache",
            "-n",
            "fumehood",
            *arguments,
            **options,
        )

    wait_until(
        lambda: time.sleep(0.5) or run_kubectl("get", "namespace", "default", check=False).returncode == 0, 90
    )
    run_kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", MANIFESTS)
    for kind in ("statefulset/gate", "deployment/router"):
        spec = json.loads(run_kubectl("get", kind, "-o", "json").stdout)["spec"]["template"]["spec"]
        spec["volumes"].append({"name": "state", "persistentVolumeClaim": {"claimName": "state"}})
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tried"}, "spec": spec}
        run_kubectl("create", "--dry-run=server", "-f", "-", input=json.dumps(pod))
        spec["hostNetwork"] = True
        assert (
            "PodSecurity"
            in run_kubectl("create", "--dry-run=server", "-f", "-", input=json.dumps(pod), check=False).stderr
        )


@pytest.mark.long
@pytest.mark.timeout(600)
def test_haproxy_survives_replica_loss_under_load(
    stack, tmp_path, default_settings, write_policy, start_site
):
    install_debian_package("/usr/sbin/haproxy", "haproxy")
    (tmp_path / "operators").write_text(key := "k" * 32)
    shared_settings = default_settings | {
        "policy": write_policy(SITES),
        "operator_key_file": tmp_path / "operators",
        "allowed_hosts": ["127.0.30.9"],
    }

    def start_replica(index, directory_name=None):
        address_options = f"--host=127.0.30.{index + 1} --port=8470 --operator-host=127.0.30.{index + 1} --operator-port=8471"
        return stack.enter_context(
            ServerProcess(
                tmp_path / (directory_name or f"gate-{index}"),
                *address_options.split(),
                replica=f"gate-{index}",
                **shared_settings,
            )
        )

    replicas, addresses = (
        [start_replica(n) for n in range(3)],
        {f"GATE_{n}": f"127.0.30.{n + 1}" for n in range(3)},
    )
    start_process(
        stack,
        "/usr/sbin/haproxy",
        "-db",
        "-f",
        MANIFESTS / "haproxy.cfg",
        env=addresses | {"LISTEN": "127.0.30.9"},
    )
    wait_until(lambda: get_http_status("http://127.0.30.9:8470/healthz") == 200)
    url, operator = "http://127.0.30.9:8470", stack.enter_context(RestClient("http://127.0.30.9:8471", key))
    tokens = [operator.post("/v1/tokens", json={"name": f"agent-{n}"}).json() for n in range(6)]
    assert sorted(item["home"] for item in tokens) == [
        "gate-0",
        "gate-0",
        "gate-1",
        "gate-1",
        "gate-2",
        "gate-2",
    ]
    token = operator.post(
        "/v1/tokens", json={"name": "reader"}, headers={"Fumehood-Replica": "gate-1"}
    ).json()["token"]
    intranet, denied_site, app, reader = (
        start_site("intranet.test"),
        start_site("evil.test"),
        start_site("app.test"),
        stack.enter_context(RestClient(url, token)),
    )
    with connect_http(url, token) as agent:
        agent.open(intranet.url)
    replicas[0].connect_rest(token).call("open", url=denied_site.url, expected_error="WRONG_REPLICA")
    stack.enter_context(RestClient(url, "fh_gate-7.x")).call("open", expected_error="WRONG_REPLICA")
    stop_event = threading.Event()

    def run_agent(token_info):
        with RestClient(url, token_info["token"]) as rest:
            codes = []
            while not stop_event.wait(0.1):
                codes.append(rest.post("/v1/tools/browser_open", json={"url": app.url}).json().get("code"))
            return token_info["home"], codes

    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(run_agent, item) for item in tokens]
        try:
            wait_until(lambda: len(app.requests) > 60, 90)
            replicas[1].process.send_signal(signal.SIGKILL)
            replicas[1].process.wait()
            assert (
                "home replica is down"
                in reader.call("open", url=denied_site.url, expected_error="CLOSED")["message"]
            )
            start_replica(1)
            assert reader.call("open", url=denied_site.url, expected_error="DENIED")["rule"] == "labelled"
            time.sleep(2)
        finally:
            stop_event.set()
    for home, codes in (item.result() for item in futures):
        print(home, len(codes), "calls,", sum(map(bool, codes)), "rejected")
        assert set(codes) == ({None, "CLOSED"} if home == "gate-1" else {None}) and codes[-1] is None
    assert not denied_site.has_traffic


@pytest.mark.long
def test_replica_rejects_foreign_token_and_drains(start_server, app):
    other = start_server(replica="gate-0")
    token = other.create_token()
    other.stop()
    # Both replicas use the same database.
    draining = start_server(replica="gate-1", drain_ms=60_000)
    assert "gate-0" in draining.connect_rest(token).call("open", expected_error="WRONG_REPLICA")["message"]
    (rest := draining.connect_rest()).call("open")
    draining.process.terminate()
    wait_until(lambda: get_http_status(f"{draining.url}/readyz") == 503)
    assert rest.post("/v1/tools/browser_open", json={"runId": "new"}).headers["retry-after"]
    rest.call("open", url=app.url)
    rest.call("close")
    assert draining.process.wait(10) == 0
