import shlex

import papermill
import pytest
from click.testing import CliRunner

from analysis_lib.pipeline.cli import main
from analysis_lib.pipeline.jobs import LOCATIONS, NOTEBOOKS, declared_parameters, unread
from analysis_lib.pipeline.settings import READING, Settings, commented_file, read_settings, shipped
from analysis_lib.pipeline.shell_command import repeating_command


@pytest.mark.parametrize("name", NOTEBOOKS.values())
def test_notebook_parameters_are_the_settings_with_their_defaults(name):
    declared = declared_parameters(shipped("notebooks") / name)
    in_view = set(papermill.inspect_notebook(shipped("notebooks") / name))
    assert in_view <= set(declared) and 3 <= len(in_view) <= 6
    for parameter in set(declared) - {*LOCATIONS, "column", "gates", "own_gates", "example"}:
        assert declared[parameter] == getattr(Settings(), parameter)


def test_every_setting_reaches_a_notebook_that_uses_it():
    reached = set()
    for path in shipped("notebooks").glob("0[1-9]*.ipynb"):
        assert unread(path, set(declared_parameters(path)) - {"own_gates"}) == set()
        reached |= set(declared_parameters(path))
    of_the_run = {"marginal_columns", "pages", "notebooks", "svg", "conditions"}
    assert set(Settings.model_fields) - reached == of_the_run | READING


def test_values_are_typed_by_their_setting(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "columns: [NO, 488, 1e3]\nalpha: 1e-3\nn_boot: 1999\ndata: t.csv"
    )
    settings = read_settings(None, str(tmp_path / "p.yaml"), [("sizes", "10, 20")])
    assert (settings.columns, settings.alpha, settings.sizes) == (
        ["NO", "488", "1e3"],
        0.001,
        [10, 20],
    )
    assert settings.data == str(tmp_path / "t.csv")


def test_the_commented_file_holds_the_defaults(tmp_path):
    heading, body = commented_file().split("\n", 1)
    (tmp_path / "p.yaml").write_text(body.replace("\n# ", "\n").replace("notebooks: notebooks", ""))
    assert read_settings(None, str(tmp_path / "p.yaml"), []).model_dump() == Settings().model_dump()


@pytest.mark.parametrize("preset", ["demo", "study_a", "study_b"])
def test_the_printed_command_repeats_the_settings(preset):
    settings = read_settings(None, preset, [])
    words = shlex.split(repeating_command(settings))
    again = read_settings(None, None, zip(words[3::3], words[4::3], strict=True))
    assert again.model_dump() == settings.model_dump()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere.csv", "No such file"),
        ("short.csv", "too few rows"),
        ("-p nboot 99", "Did you mean 'n_boot'"),
        ("-p n_boot many", "'n_boot' cannot be 'many'"),
        ("-p n_boot 9999999", "'n_boot'"),
        ("-p transform logg", "Did you mean 'log'"),
        ("-p k0 3 -p k1 2", "greater than k0"),
        ("--params study-a", "Did you mean 'study_a'"),
        ("-p columns GAD_Int_Brite -p simulated_rows 50", "Did you mean 'GAD_Int_Bright'"),
    ],
)
def test_mistakes_get_one_line(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.csv").write_text("a,b\n1.5,2\n")
    result = CliRunner().invoke(main, ["run", *arguments.split()])
    assert result.exit_code == 1
    assert cause in result.output and result.output.count("\n") == 1


def test_a_population_that_is_named_twice_is_refused():
    with pytest.raises(ValueError, match="'T' is given twice"):
        read_settings(None, None, [("populations", "{T: [CD3+], T: [CD4+]}")])
