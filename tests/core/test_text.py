import json

from hypothesis import given
from hypothesis import strategies as st

from appliance.core.text import escape_line, quote_json

UNSAFE_TEXT = st.lists(
    st.text() | st.sampled_from(["\n", "\x85", "\u2028", "\x1b", "\x7f", "\u202e", "[ref=", "\U000e0041"])
).map("".join)


@given(UNSAFE_TEXT)
def test_escaped_text_is_one_safe_line_and_quoting_round_trips(text):
    for escaped in (escape_line(text), quote_json(text)):
        assert len(f"a{escaped}a".splitlines()) == 1 and "[ref=" not in escaped
        assert not set(escaped) & set("\x1b\x7f\u202e\U000e0041")
    assert json.loads(quote_json(text)) == text
