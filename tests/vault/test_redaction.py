import base64
import html
import json
from urllib.parse import quote, quote_plus

from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.vault.redaction import Redactor

ENCODINGS = [str, quote, quote_plus, html.escape, lambda text: json.dumps(text)[1:-1]]
VALUES = st.text(st.characters(exclude_categories=["C"]), min_size=1, max_size=8).map(
    lambda text: f"key{text}end"
)


@settings(max_examples=60)
@given(VALUES, st.sampled_from(ENCODINGS))
def test_value_is_redacted_in_each_encoding(value, encode):
    assert Redactor({value: "*"}).redact_text(f"<{encode(value)}>") == "<*>"


@given(st.binary(max_size=5))
def test_value_is_found_at_any_base64_offset(padding):
    assert Redactor({"stand1In": "*"}).has_match(base64.b64encode(padding + b"stand1In" + padding))


def test_space_matches_a_non_breaking_space():
    assert Redactor({"one two red fox": "X"}).redact_text("one\u00a0two\u202fred\u2007fox") == "X"


def test_short_value_is_redacted_as_whole_word():
    assert Redactor({"4711": "*"}).redact_json({"pin": ["PIN 4711.", "order 47110"]}) == {
        "pin": ["PIN *.", "order 47110"]
    }


def test_value_is_redacted_in_request_charset():
    assert Redactor({"пароль-1": "*"}, ("cp1251",)).redact_bytes("<пароль-1>".encode("cp1251")) == b"<*>"


def test_stream_buffers_only_possible_match_prefix():
    assert [
        Redactor({"hunter22": "*"}).get_safe_prefix_length(data) for data in (b'{"a":"hello"}', b'{"a":"hunt')
    ] == [13, 6]
