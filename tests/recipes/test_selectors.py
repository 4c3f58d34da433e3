import pytest

from isaforge.recipes.formats import META_YAML, RECIPE_YAML
from isaforge.recipes.selectors import condition_for


@pytest.mark.parametrize(
    ("marker", "condition"),
    [
        ('sys_platform == "win32"', "win"),
        ('platform_system != "Windows"', "unix"),
        ('platform_machine == "x86_64"', "x86_64 and unix"),
        ('sys_platform == "darwin" and platform_machine == "arm64"', "osx and arm64"),
        ('python_version <= "3.11"', "py<312"),
        ('python_full_version >= "3.12.4" and os_name == "nt"', "win and py>=312"),
        ('python_version != "3.12"', "py<312 or py>=313"),
        ('implementation_name == "pypy"', False),
        ('python_version >= "3.6"', True),
    ],
)
def test_a_marker_becomes_the_shortest_selector(marker, condition):
    assert condition_for(marker, META_YAML.python_range) == condition


def test_recipe_yaml_matches_pythons_version():
    marker = 'python_version >= "3.10" and python_version < "3.12"'
    assert condition_for(marker, RECIPE_YAML.python_range) == 'match(python, ">=3.10,<3.12")'
