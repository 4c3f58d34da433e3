"""isaforge as users get it: installed, away from the checkout, with its templates."""

import shutil
import sys
import sysconfig

import pytest

from support.programs import ROOT, need, run

_SHIPPED = ["src", "templates", "pyproject.toml", "setup.py", "README.md", "LICENSE"]


def checkout(folder):
    folder.mkdir()
    leftovers = shutil.ignore_patterns("__pycache__", "*.egg-info", "*.so")
    for name in _SHIPPED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=leftovers)
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def use(environment, folder, *build_options):
    """The environment is not activated, so its scripts are not on PATH."""
    shutil.copytree(ROOT / "examples" / "mandelbrot", folder)
    where = run(environment / "bin/python", "-c", "import isaforge; print(isaforge.__file__)")
    assert where.stdout.startswith(str(environment))
    options = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin"}}
    run(environment / "bin/isaforge", "init", ".", "-o", "spec.yaml", **options)
    run(environment / "bin/isaforge", "generate", "spec.yaml", "-o", "a", "--ci=github", **options)
    run(environment / "bin/isaforge", "build", "spec.yaml", "-o", "b", *build_options, **options)
    assert (folder / "a/rattler-build/recipe.yaml").exists()
    return sorted(path.suffix for path in folder.glob("b/[cw]*/**/mandelbrot-1.0-*x86_64*"))


def test_from_a_built_wheel(tmp_path):
    """It borrows this environment's dependencies, which take long to install."""
    pip, environment = [sys.executable, "-m", "pip"], tmp_path / "env"
    build = ["wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path]
    run(*pip, *build, checkout(tmp_path / "checkout"))
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(*pip, "--python", environment, "install", "--no-deps", *tmp_path.glob("*.whl"))
    (site,) = environment.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("platlib"))
    shutil.copy(need("patchelf"), environment / "bin")
    assert use(environment, tmp_path / "project", "--level=1", "--only=wheel") == [".whl"]


@pytest.mark.slow
def test_from_a_git_url_with_its_own_dependencies_alone(tmp_path):
    repository, environment = checkout(tmp_path / "checkout"), tmp_path / "env"
    git = [need("git"), "-C", repository, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *command)
    run(sys.executable, "-m", "venv", environment)
    run(environment / "bin/pip", "install", f"git+{repository.as_uri()}")
    assert use(environment, tmp_path / "project", "--level=1") == [".conda", ".whl"]
