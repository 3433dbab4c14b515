from support.program import slipway


def test_no_command_prints_help_as_a_usage_error():
    result = slipway(status=2)
    assert "--help" in result.stderr
    assert result.stdout == ""


def test_an_unknown_command_is_named():
    assert "launch" in slipway("launch", status=2).stderr


def test_version():
    assert slipway("--version").stdout.startswith("slipway 0.")
