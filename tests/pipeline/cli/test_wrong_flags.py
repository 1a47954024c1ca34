import pytest
from typer.testing import CliRunner

from caifeng.pipeline.cli import build


def complaint(line):
    done = CliRunner().invoke(build(line.split()[0]), line)
    assert done.exit_code == 2
    return done.stderr


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("run --test 0.1", "has no --test. Give it to `caifeng export`, which saves it in caifeng.toml"),
        ("run a.csv --max-rows=9", "has no --max-rows. Give it to `caifeng export`"),
        (
            "export --max 40",
            "`caifeng length`, which saves it in caifeng.toml for later runs. Or did you mean --max-rows?",
        ),
        ("import a.csv --candidates 2", "Give it to `caifeng backtranslate`"),
        ("run --threshold 0.5", "one of `caifeng toxicity`, `caifeng quality`"),
        ("import a.csv --sample 5", "Give it to `caifeng run`."),
        ("run --minutes 5", "`caifeng train`"),
    ],
)
def test_one_line_names_the_command_that_takes_the_flag(line, advice):
    [said] = complaint(line).splitlines()
    assert advice in said


@pytest.mark.parametrize(
    ("line", "cause"), [("run --nonsense", "No such option"), ("export --test", "requires an argument")]
)
def test_other_mistakes_keep_their_own_message(line, cause):
    assert cause in complaint(line)
