"""Policy evaluates the element that receives the input, even if the target is another one."""


def test_native_option_is_evaluated_as_its_list(approver, app):
    page = """<select aria-label=Delete onchange="note(value)"><option>None<option>All</select>
    <select aria-label=Delete size=2 onchange="note(value)"><option>Drafts<option>Sent</select>"""
    agent = approver.connect_agent()
    agent.open(app.add_page(page))
    replies = [agent.act("click", {"role": "option", "name": name}) for name in ("All", "Sent")]
    assert all(reply.get_field("approvalId") for reply in replies) and app.reported_values == []
    agent.act("wait", approvalId=approver.resolve_approval(replies[-1]))
    assert app.reported_values == ["Sent"]
