"""The parts of the build that pyproject.toml cannot express."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages("src"), "isaforge.templates"],
    package_dir={"": "src", "isaforge.templates": "templates"},
    package_data={"": ["py.typed", "**/*.json", "**/*.yaml", "**/*.j2", "**/*.pyi"]},
    include_package_data=False,
)
