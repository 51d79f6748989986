import json
import sys

from appliance.config.settings import Settings
from appliance.host import programs

DELAYED_OPA_SCRIPT = """#!{python}
import os, socket, sys, time
for argument in sys.argv:
    if argument.startswith("--addr="):
        socket.socket(socket.AF_UNIX).bind(argument.partition("unix://")[2])
        time.sleep(0.5)
os.execv("{opa}", sys.argv)
"""


def test_first_query_waits_until_opa_listens(run_fumehood, tmp_path):
    wrapper_path = tmp_path / "opa"
    wrapper_path.write_text(
        DELAYED_OPA_SCRIPT.format(python=sys.executable, opa=programs.require_program("opa", Settings()))
    )
    wrapper_path.chmod(0o755)
    result = run_fumehood("policy", "explain", "GET", "https://example.test/", "--json", opa=wrapper_path)
    assert json.loads(result.stdout)["rule"] == "level-browse"
