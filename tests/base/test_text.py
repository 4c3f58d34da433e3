import pytest

from isaforge.base.text import printable, redact


def test_control_characters_are_spelled_out():
    assert printable("é\x1b[2J\r\u202e\tx\n") == "é\\x1b[2J\\r\\u202e\tx\n"


@pytest.mark.parametrize(
    "url",
    [
        "https://me:p@ss@example.org/channel",
        "https://example.org/t/tk-1234/channel",
        "https://example.org/channel?token=1234",
    ],
)
def test_secrets_leave_a_url(url):
    assert redact(f"see '{url}' now") == "see 'https://example.org/channel' now"
