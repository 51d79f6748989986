import pytest
from playwright.async_api import Error

from appliance.actions import playwright_errors


def translate_message(message):
    with pytest.raises(Error) as raised, playwright_errors.translate_errors():
        raise Error(message)
    return raised.value


@pytest.mark.parametrize(
    ("message", "expected_type"),
    [
        ('Keyboard.press: Unknown key: "net::x"', playwright_errors.UnknownKeyError),
        ("Page.go_back: net::ERR_CACHE_MISS", playwright_errors.FormResubmissionError),
        ("Page.reload: Download is starting", playwright_errors.DownloadStartedError),
        (
            "Page.reload: Navigation is interrupted by another navigation",
            playwright_errors.NavigationInterruptedError,
        ),
        ("Page.reload: Page crashed", Error),
    ],
)
def test_message_selects_error_type(message, expected_type):
    error = translate_message(message)
    assert type(error) is expected_type and error.message == message


def test_navigation_failure_has_net_error():
    assert translate_message("Page.reload: net::ERR_ABORTED; frame detached").net_error == "net::ERR_ABORTED"
