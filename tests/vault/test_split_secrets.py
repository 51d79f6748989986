"""A typed secret stays redacted where the page wraps or highlights it, or an error message truncates it."""

VALUE = "Zq7wolf-Xk9heron"
PAGE = """<input id=password type=password><button onclick="print(password.value)">Print</button>
<div style="position: relative; height: 60px"><div id=terminal></div>
<textarea aria-label=Terminal aria-multiline=false style="position: absolute; top: 0; opacity: 0"></textarea></div>
<div style="position: relative; height: 60px"><div id=editor></div>
<textarea aria-label=Editor style="position: absolute; top: 0; opacity: 0"></textarea></div>
<p id=code></p><div role=listbox aria-label=Keys><div role=option id=option>None</div></div>
<script>
function print(value) {
  const [head, tail] = [value.slice(0, 7), value.slice(7)];
  terminal.innerHTML = `<div>$ ${head}</div><div>${tail} ok</div>`;
  editor.innerHTML = `<div style="position: absolute; top: 18px">${tail}</div><div>${head}</div>`;
  code.innerHTML = `key <b>${head}</b><i>${tail.slice(0, 3)}</i>${tail.slice(3)} or ${value}!`;
  option.textContent = "x".repeat(70) + value;
}
</script>"""


def test_split_secret_is_redacted(operator, app):
    operator.store_secret(VALUE, f"{app.url}/login", "typed")
    agent = operator.connect_agent(secrets=["pw"])
    agent.open(app.add_page(PAGE))
    agent.act("fill", {"css": "#password"}, text="{{secret:pw}}")
    diff = agent.act("click", "Print")
    assert "$ {{secret:pw}}" in diff and "key {{secret:pw}} or {{secret:pw}}!" in diff
    replies = [
        diff,
        agent.snapshot(target={"css": "#code b"}),
        agent.snapshot(target={"css": "#terminal"}),
        agent.act("select", {"label": "Keys"}, values=["Other"], expected_error="TARGET"),
    ]
    agent.act("select_text", {"css": "#code b"})
    replies.append(agent.act("press", key="Control+c", expected_error="TARGET"))
    assert not any(part in reply for reply in replies for part in ("Zq7", "heron"))
