"""The sandbox's /tmp holds one run's transfers at the default limits, and its memory limit includes /tmp."""

import re

import pytest
import yaml

from appliance.artifacts.disk_space import MAX_RESERVED_BYTES
from appliance.config.limits import GIB, Limits
from harness.programs import ROOT


def read_compose_sizes():
    service = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["cell"]
    return service["tmpfs"][0], service["mem_limit"]


def read_kubernetes_sizes():
    *_, stateful_set = yaml.safe_load_all((ROOT / "images/kubernetes/gates.yaml").read_text())
    pod = stateful_set["spec"]["template"]["spec"]
    (volume,) = (volume for volume in pod["volumes"] if volume["name"] == "cell-tmp")
    return volume["emptyDir"]["sizeLimit"], pod["initContainers"][0]["resources"]["limits"]["memory"]


@pytest.mark.parametrize("read_sizes", [read_compose_sizes, read_kubernetes_sizes])
def test_tmp_and_memory_fit_default_limits(read_sizes):
    tmp_bytes, memory_bytes = (int(re.search(r"(\d+)[gG]", text)[1]) * GIB for text in read_sizes())
    limits = Limits()
    assert (
        tmp_bytes > limits.max_attached_upload_bytes + limits.max_active_download_bytes + MAX_RESERVED_BYTES
    )
    assert memory_bytes > tmp_bytes + limits.max_process_memory_bytes
