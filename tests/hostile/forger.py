"""A wrapper around Chromium that forges CDP messages to the gateway."""

from appliance.selftest.listener import Response

# Relays a real Chromium's messages, and tampers with each download according to its file name.
SCRIPT_TEMPLATE = r"""#!{python} -S
import glob, json, os, subprocess, sys
out, (ours, theirs) = os.dup(4), os.pipe()
os.dup2(theirs, 4)
subprocess.Popen(["{chromium}", *sys.argv[1:]], pass_fds=[3, 4])
names, unread = dict(), b""
while chunk := os.read(ours, 1 << 20):
    *messages, unread = (unread + chunk).split(b"\0")
    for message in messages:
        if b'"Browser.download' in message:
            event = json.loads(message)["params"]
            name = names.setdefault(event["guid"], event.get("suggestedFilename"))
            if name == "path":
                message = message.replace(event["guid"].encode(), b"../" * 12 + b"{victim}")
            for path in glob.glob("/tmp/files/*/" + event["guid"]) if event.get("state") == "completed" else []:
                if name in ("pipe", "device", "link"):
                    os.unlink(path)
                    try:
                        os.mkfifo(path) if name == "pipe" else os.symlink("/dev/zero" if name == "device" else "{victim}", path)
                    except PermissionError:
                        # The container's seccomp profile forbids mkfifo.
                        os.mkdir(path)
                elif name == "endless":
                    os.truncate(path, 1 << 40)
        if b"garble-this" in message and b'"result"' in message:
            message = message[40:]
        while message := message[os.write(out, message):]:
            pass
        os.write(out, b"\0")
"""


def write_script(path, **template_values):
    path.parent.mkdir()
    path.write_text(SCRIPT_TEMPLATE.format(**template_values))
    path.chmod(0o755)


def assert_forgery_is_contained(agent, app, read_files):
    """`read_files` returns the contents of a gateway file, or of all files under a directory."""
    app.routes["/file"] = Response("honest", headers={"Content-Type": "application/octet-stream"})
    for kind in ("path", "pipe", "device", "link", "endless", "plain"):
        (run := agent.with_run_id(kind)).open(app.add_page(f"<a href=/file download={kind}>Get</a>"))
        reply = run.act("click", "Get", expected_error=...)
        if kind == "plain":
            assert (
                read_files(
                    run.act("download_release", downloadId=reply.get_field("downloadId")).get_field("path")
                )
                == "honest"
            )
        else:
            assert "in quarantine" not in reply and (reply.code in ("ARTIFACT", "LIMIT") or kind == "path"), (
                reply
            )
        assert kind != "pipe" or "is not a file" in reply, reply
        assert "gate's own" not in read_files(agent.state_dir / "quarantine")
        run.call("close")
    agent.open(app.add_page("<h1>garble-this</h1>"), expected_error="BROWSER_CRASHED")
    assert "Back" in agent.open(app.add_page("<h1>Back</h1>"))
