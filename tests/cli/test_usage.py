"""The command line itself."""

import pytest


def test_unknown_command_is_named(cuwhy):
    result = cuwhy("frob\x1b")
    assert result.status == 2
    assert 'no command "frob\\x1b"' in result.err


@pytest.mark.parametrize("command", ["run", "check", "explain", "doctor", "memtest"])
@pytest.mark.parametrize(
    ("word", "complaint"),
    [
        ("--frob\x1b", "--frob\\x1b is not an option"),
        ("-\x1by", "-\\x1b is not an option"),
        ("--html", "--html needs a value"),
        ("--help=1", "--help=1 takes no value"),
    ],
)
def test_wrong_option_is_named(cuwhy, command, word, complaint):
    result = cuwhy(command, word)
    assert result.status in (2, 125) and complaint in result.err and "\x1b" not in result.err
