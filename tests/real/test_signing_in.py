"""Signs in to real servers: with a placeholder, and through an identity provider in a takeover."""

import base64
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from appliance.vault import secrets
from harness import processes
from harness.clients import connect_stdio, wait_until
from harness.console_page import ConsolePage, get_console_url
from harness.identity_provider import require_sign_in, run_identity_provider
from harness.vaults import open_vault


def read_sandbox_contents(agent):
    """Yields the writable memory of each sandbox process, and the contents of each sandbox file."""
    command_by_pid = processes.list_descendants(processes.find_child_pid(agent, processes.SANDBOX))
    for pid in command_by_pid:
        with (
            suppress(FileNotFoundError, ProcessLookupError),
            Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory,
        ):
            maps = Path(f"/proc/{pid}/smaps").read_text()
            for start, end, resident in re.findall(
                r"^(\w+)-(\w+) rw.*?^Rss: +(\d+)", maps, re.MULTILINE | re.DOTALL
            ):
                if int(resident):
                    with suppress(OSError):
                        memory.seek(int(start, 16))
                        yield memory.read(int(end, 16) - int(start, 16))
    for path in Path(
        f"/proc/{next(pid for pid, command in command_by_pid.items() if processes.CHROMIUM in command)}/root/tmp"
    ).rglob("*"):
        if path.is_file():
            yield path.read_bytes()


def is_present(text, haystacks):
    spellings = text.encode(), text.encode("utf-16-le"), text.encode("latin-1"), quote_plus(text).encode()
    return any(spelling in haystack for haystack in haystacks for spelling in spellings)


@pytest.mark.long
def test_django_password_reaches_only_server(admin, default_settings, tmp_path, capfd):
    state_dir = tmp_path / "state"
    with open_vault(state_dir) as vault:
        secrets.store_secret(vault, "admin", f"{admin.url}login/", "stand-in", admin.password, "test")
    with connect_stdio(state_dir, **default_settings, audit_values=True) as agent:
        steps = [
            step | {"text": "{{secret:admin}}"} if step.get("text") == admin.password else step
            for step in admin.login
        ]
        replies = [agent.open(admin.url), agent.call("act", steps=steps[:2]), agent.snapshot(mode="html")]
        replies += [
            agent.call("act", steps=steps[2:]),
            agent.call("observe"),
            screenshot := agent.act("screenshot"),
        ]
        assert "Site administration" in replies[3] and admin.query("SELECT last_login FROM auth_user")[0][0]
        assert not is_present(admin.password, read_sandbox_contents(agent))
        # Positive control: the search finds a password that was typed literally.
        agent.with_run_id("control").open(admin.url)
        agent.with_run_id("control").call("act", steps=admin.login[:2])
        assert is_present(admin.password, read_sandbox_contents(agent))
    state_files = [path.read_bytes() for path in state_dir.rglob("*") if path.is_file()]
    outputs = [
        *(reply.encode() for reply in replies),
        base64.b64decode(screenshot.images[0]),
        capfd.readouterr().err.encode(),
    ]
    assert is_present("{{secret:admin}}", state_files) and not is_present(
        admin.password, state_files + outputs
    )


@pytest.mark.long
def test_login_from_takeover_at_identity_provider_survives_restart(
    start_server, start_site, write_policy, certificate_authority, open_unsandboxed_page, stack, tmp_path
):
    site = start_site("app.test", tls=True)
    provider = stack.enter_context(
        run_identity_provider(tmp_path, "control.test", certificate_authority, f"{site.url}/callback")
    )
    username_by_session = require_sign_in(site, provider)
    policy = write_policy(f'sites:\n  - {{match: "{site.url}", level: write, signin: ["{provider.url}"]}}\n')
    server = start_server(policy=policy)
    with server.connect_mcp() as agent:
        assert "Identity provider" in agent.open(site.url)
        console = ConsolePage(open_unsandboxed_page(get_console_url(server)))
        console.take_over(*server.operator.get("/v1/runs").json())
        console.click_at(150, 90)
        console.keyboard.type(f"{provider.username}")
        console.keyboard.press("Tab")
        console.paste_text(provider.password)
        console.keyboard.press("Enter")
        wait_until(lambda: username_by_session, 30)
        console.expect_text(site.url, ".pages [aria-current]")
        console.save_login("portal")
        console.expect_text(f"Saved the login portal for {site.url}")
        console.click_button("Hand back")
        assert "Signed in as dana" in agent.act("wait", text="Signed in", timeoutMs=30_000)
    server.close()
    state_files = [path.read_bytes() for path in server.state_dir.rglob("*") if path.is_file()]
    assert not any(is_present(text, state_files) for text in (provider.password, *username_by_session))

    server = start_server(policy=policy)
    with server.connect_mcp(server.create_token(logins=["portal"])) as agent:
        assert "Signed in as dana" in agent.open(site.url, login="portal") and len(username_by_session) == 1
        # The provider's session was saved too, so it renews the site's session without a password.
        username_by_session.clear()
        assert "Signed in as dana" in agent.open(site.url) and len(username_by_session) == 1
    with server.connect_mcp() as agent:
        assert "Identity provider" in agent.open(site.url)
