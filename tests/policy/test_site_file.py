import json

import pytest

from appliance.core.errors import FumehoodError
from appliance.policy import bundle

CANONICAL_SITE_LIST = (
    'default: deny\nsites:\n  - match: "*.bücher.test"\n    level: read\n    private: true\n'
)


def compile_site_list(tmp_path, content, *flags):
    path = tmp_path / "sites.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return json.loads(bundle.load_bundle(path, list(flags)).files[bundle.COMPILED_SITE_LIST_FILE])


def get_levels(site_list):
    return {key: site_list["sites"][index]["level"] for key, index in site_list["index"].items()}


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CANONICAL_SITE_LIST,
        CANONICAL_SITE_LIST.replace("\n", "\r\n"),
        CANONICAL_SITE_LIST.replace("\n", "  \n\n"),
        "---\n# ours\n" + CANONICAL_SITE_LIST.rstrip(),
        CANONICAL_SITE_LIST.upper(),
        CANONICAL_SITE_LIST.replace("bücher.test", "xn--bcher-kva.test./"),
    ],
)
def test_file_encoding_does_not_affect_result(tmp_path, content):
    assert compile_site_list(tmp_path, content) == compile_site_list(tmp_path, CANONICAL_SITE_LIST)
    assert set(compile_site_list(tmp_path, content)["index"]) == {
        "http://*.xn--bcher-kva.test:80",
        "https://*.xn--bcher-kva.test:443",
    }


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("default: reed", ":1: 'reed' is not a level. Did you mean read?"),
        ("default: read\ndefault: write", ":2: the key default is repeated"),
        ("sites:\n  - match: a.test\n    levle: read", ":3: unknown key 'levle'. Did you mean level?"),
        ("sites:\n  - match: a.test", ":2: this site has no level"),
        ("sites:\n  - a.test", ":2: expected `match: …`"),
        (
            "sites:\n  - match: *.a.test\n    level: read",
            "character. Put a pattern that starts with * in quotes",
        ),
        ("sites:\n  - {match: a.test/admin, level: deny}", ":2: 'a.test/admin' has a path"),
        ("sites:\n  - {match: 'a.*.test', level: deny}", "Use * alone"),
        ("sites:\n  - {match: 'a.test, b.test', level: deny}", "not a host"),
        ("sites:\n  - {match: 'ftp://a.test', level: deny}", "the scheme ftp"),
        ("sites:\n  - {match: 'a.test:99999', level: deny}", "port outside"),
        ("sites:\n  - {match: 'user@a.test', level: deny}", "not a host"),
        ("sites:\n  - {match: [], level: deny}", "match is empty"),
        ("sites:\n  - {match: '*', level: read, private: true}", "a bare * cannot be private"),
        ("sites:\n  - {match: a.test, level: read, private: maybe}", "neither true nor false"),
        (
            "sites:\n  - {match: a.test, level: read}\n  - {match: A.test., level: write}",
            ":3: http://a.test:80 is already listed at",
        ),
        ("sites:\n\t- match: a.test", "Indent with spaces"),
        ("sites:\n  - {match: a.test, level: read, ask: [pay]}", ":2: 'pay' is not a path"),
        ("sites:\n  - {match: a.test, level: read, queries: ['/s?q=*']}", "Remove '?q=*'"),
        ("sites:\n  - {match: a.test, level: read, signin: '*'}", "cannot be an identity provider"),
        ("sites:\n  - {match: a.test, level: read, sensitve: true}", "Did you mean sensitive?"),
        ("", "is empty"),
        ("[" * 5_000_000, "nesting depth"),
        (CANONICAL_SITE_LIST.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_invalid_site_list_reports_line(tmp_path, content, expected_text):
    with pytest.raises(FumehoodError) as error:
        compile_site_list(tmp_path, content)
    assert expected_text in error.value.message


def test_specific_entry_and_flag_take_precedence(tmp_path):
    content = "sites:\n- {match: 'https://a.test', level: write}\n- {match: a.test, level: read}"
    assert get_levels(compile_site_list(tmp_path, content)) == {
        "http://a.test:80": "read",
        "https://a.test:443": "write",
    }
    assert set(get_levels(compile_site_list(tmp_path, content, "a.test=ask")).values()) == {"ask"}


def test_only_loopback_flag_is_grant(tmp_path):
    flags = ["http://localhost:3000=write", "[::1]:80=read", "10.0.0.1=write", "*=read"]
    site_list = compile_site_list(tmp_path, "sites: [{match: 'localhost:1', level: write}]", *flags)
    assert [site.get("private", False) for site in site_list["sites"]] == [False, True, True, False, False]
