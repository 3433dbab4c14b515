from support.program import slipway


def test_no_command_prints_help_as_a_usage_error():
    result = slipway(status=2)
    assert "--help" in result.stderr
    assert result.stdout == ""


def test_an_unknown_command_is_named():
    assert "launch" in slipway("launch", status=2).stderr


def test_version():
    assert slipway("--version").stdout.startswith("slipway 0.")


def test_help_ends_with_examples_that_can_be_copied():
    example = "slipway convert HuggingFaceTB/SmolLM2-135M-Instruct smol.gguf --to gguf:q8_0 --verify"
    examples = slipway("convert", "--help").stdout.split("\nExamples:\n")[1].splitlines()
    assert f"  {example}" in examples
    assert all(line.startswith(("  # ", "  slipway convert ")) for line in examples)
