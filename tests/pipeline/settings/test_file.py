import pytest

from caifeng import CaifengError
from caifeng.pipeline import Settings
from caifeng.pipeline.settings.file import load, template


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[length]\nmni = 3", r"\[length\] mni is not a setting"),
        ("[lenght]", "lenght is not a setting"),
        ("[length]\nmin = 'ten'", r"\[length\] min: .*integer"),
        ("[dedup]\nsimilarity = 60", "between 0.1 and 1"),
        ("[length\n", "not valid TOML"),
    ],
)
def test_bad_settings_name_the_file_and_the_key(tmp_path, text, cause):
    (tmp_path / "caifeng.toml").write_text(text)
    with pytest.raises(CaifengError, match=f"caifeng.toml.*{cause}"):
        load(tmp_path / "caifeng.toml")


def test_the_template_shows_the_true_defaults(tmp_path):
    lines = template().split("[licences]")[0].splitlines()[1:]
    uncommented = "\r\n".join(line.removeprefix("# ") for line in lines if '"..."' not in line)
    (tmp_path / "caifeng.toml").write_text(uncommented, "utf-8-sig")
    assert "similarity = 0.6" in uncommented
    assert load(tmp_path / "caifeng.toml") == Settings()
