import pytest

from appliance.auth import operator_keys
from appliance.config.settings import Settings
from appliance.core.errors import FumehoodError

KEY, PREFIXED_KEY = "k" * 16, "fho_" + "p" * 16


def read_keys(directory, content):
    (path := directory / "operator.keys").write_text(content)
    return operator_keys.read_operator_keys(Settings(operator_key_file=path))


@pytest.mark.parametrize("line", ["alexandra.richardson", "oncall@corp.example", "-" * 16, "=" * 40, "bob"])
@pytest.mark.parametrize(("template", "number"), [("# keys\n\n{}\nday {}\n", 3), ("day {1}\n{0}", 2)])
def test_unnamed_entry_among_others_is_an_error(tmp_path, line, template, number):
    with pytest.raises(FumehoodError) as raised:
        read_keys(tmp_path, template.format(line, KEY))
    message = raised.value.message
    assert f"operator.keys:{number}: " in message and "fho_" in message and line not in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"# comment\n\n  {KEY}\n\n", {"operator": KEY}),
        (f"{PREFIXED_KEY}\nday {KEY}", {"operator": PREFIXED_KEY, "day": KEY}),
        (f"\ufeffday:\t{KEY} \r\nnight {PREFIXED_KEY}\r\n", {"day": KEY, "night": PREFIXED_KEY}),
    ],
)
def test_format_1_is_read(tmp_path, content, expected):
    assert read_keys(tmp_path, content) == expected
