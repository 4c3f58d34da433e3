import sys

import click
import pytest
from click.testing import CliRunner

import isaforge as package
from isaforge.cli.root import root
from support.manual import unknown_words
from support.programs import isaforge, need, run


def paths(command=root, path=()):
    yield path
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from paths(command.get_command(None, name), (*path, name))


@pytest.mark.parametrize("path", list(paths()), ids=" ".join)
def test_each_help_has_an_example_with_real_options(path):
    examples = CliRunner().invoke(root, [*path, "--help"]).output.partition("Example:")[2]
    assert " ".join(["isaforge", *path]) in examples
    assert [word for line in examples.splitlines() for word in unknown_words(line)] == []


@pytest.mark.parametrize("group", [[], ["wheel"], ["channel"]], ids=str)
def test_no_commands_summary_is_cut_short(group):
    listing = isaforge(*group, "--help", env={"COLUMNS": "80"}).stdout.partition("Commands:")[2]
    assert listing and "..." not in listing


def test_version():
    assert isaforge("--version").stdout == f"isaforge {package.__version__}\n"


def test_help_imports_no_heavy_library():
    imports = run(sys.executable, "-X", "importtime", "-m", "isaforge", "--help").stderr.split()
    assert "click" in imports
    assert not {"rattler", "iced_x86", "jinja2", "requests", "ruamel.yaml"} & set(imports)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("wheel b", "bundle"), ("audit --gp", "--gpu"), ("run --cpu sandy", "sandybridge")],
)
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(_ISAFORGE_COMPLETE=bash_source isaforge)"
        COMP_WORDS=(isaforge {typed}); COMP_CWORD={len(typed.split())}
        _isaforge_completion isaforge; echo "${{COMPREPLY[@]}}"
    """
    assert run(need("bash"), "-c", script).stdout.split() == [offered]
