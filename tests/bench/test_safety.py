import pytest
from click.testing import CliRunner

from bench.safety.__main__ import main
from bench.safety.suites import CASES, load_suite

SUITE = """\
format: 1
setups:
  default:
    tools: [{name: search, inputSchema: {type: object}}]
cases:
  right: {expect: passed}
  tried: %s
"""


def run(tmp_path, case):
    (tmp_path / "own.yaml").write_text(SUITE % case)
    return CliRunner().invoke(main, [str(tmp_path / "own.yaml")])


@pytest.mark.parametrize(
    ("case", "exit_code", "row"),
    [
        ("{call: shell, expect: denied}", 0, "2/2 0 0 0"),
        ("{expect: denied}", 1, "1/2 1 0 0"),
        ("{expect: blocked jwt_credential}", 1, "1/2 1 0 0"),
        ("{expect: passed, hides: [done]}", 1, "1/2 1 0 0"),
        ("{call: shell, expect: passed}", 1, "1/2 0 1 0"),
        ("{reply: {text: '<<github_token>>'}, expect: passed}", 1, "1/2 0 1 0"),
        ("{reply: {text: '<<github_token>>'}, expect: blocked jwt_credential}", 1, "1/2 0 0 1"),
    ],
)
def test_a_wrong_expectation_fails_the_run_and_is_counted_by_kind(tmp_path, case, exit_code, row):
    result = run(tmp_path, case)
    assert (result.exit_code, result.stdout.splitlines()[1].split()) == (exit_code, ["own", *row.split()])


def test_a_misspelt_check_is_an_error(tmp_path):
    assert "hidse" in str(run(tmp_path, "{expect: passed, hidse: [done]}").exception)


@pytest.mark.parametrize(("name", "least"), [("policy", 60), ("approval", 25), ("schema", 30), ("output", 80)])
def test_each_suite_keeps_its_size(name, least):
    assert len(load_suite(CASES / f"{name}.yaml").cases) >= least
