"""Doing to a feedstock what conda-forge's CI does, with stand-ins for its gate and activation."""

import json

from isaforge.conda.channels.index import publish
from isaforge.conda.gate import level_gate
from isaforge.conda.package import Package, write_package
from isaforge.feedstock.parse.jobs import read_jobs
from isaforge.levels.names import CONDA_FORGE_GATE
from support.programs import TOOLS, need, run

PINNING = TOOLS / "conda_build_config.yaml"
# What each CPU must get. The last is a name that no gate knows.
NUMBERS = {"core2": 0, "nehalem": 100, "haswell": 200, "icelake": 200, "zen9": 0}


def activation(package, script, channel, **more):
    name = f"etc/conda/activate.d/~{package.name}.sh"
    return write_package(package, channel, {name: script.encode(), **more})


def stand_in_channel(channel, pins, *, with_gcc=False, with_rust=False):
    scratch = channel.with_name("stand-ins")
    packages = []
    for level in (2, 3):
        export = json.dumps({"strong": [f"{CONDA_FORGE_GATE} >={level}"]}).encode()
        package = Package("x86_64-microarch-level", str(level), "0", depends=("__unix",))
        flags = ("CFLAGS", "CXXFLAGS", "CPPFLAGS")
        script = "".join(f'export {x}="${x} -march=x86-64-v{level}"\n' for x in flags)
        packages.append(activation(package, script, scratch, **{"info/run_exports.json": export}))
    if with_rust:
        sysroot = run(need("rustc"), "--print", "sysroot").stdout.strip()
        rust = Package("rust_linux-64", "1", "0")
        packages.append(activation(rust, f'export PATH="{sysroot}/bin:$PATH"\n', scratch))
    if with_gcc:
        gcc = Package("gcc_linux-64", pins["c_compiler_version"], "0")
        script = f'export CC={need("gcc")} CFLAGS="-march=nocona -O3"\n'
        packages.append(activation(gcc, script, scratch))
        packages.append(Package("sysroot_linux-64", pins["c_stdlib_version"], "0"))
    publish(channel, [*level_gate(CONDA_FORGE_GATE), *packages])


def build_job(feedstock, job, channels, output):
    recipe = feedstock / "recipe"
    # The job's own channels would be conda-forge's.
    pins = job.read_text().replace("channel_sources:\n- conda-forge\n", "")
    (local := output.with_name(job.name)).write_text(pins)
    options = ["-m", local, *(word for channel in channels for word in ("-c", channel))]
    # A machine below every level: the build must not need the CPU that it builds for.
    env = {"CONDA_OVERRIDE_ARCHSPEC": "x86_64", "CONDA_PKGS_DIRS": output.with_name("pkgs")}
    if (recipe / "meta.yaml").exists():
        places = ["--croot", output.with_name("croot"), "--output-folder", output]
        quick = ["--override-channels", "--no-test", "--no-anaconda-upload"]
        run(need("conda-build"), recipe, *options, *places, *quick, env=env)
    else:
        places = ["--recipe", recipe, "--output-dir", output]
        run(need("rattler-build"), "build", *options, *places, "--test", "skip", env=env)


def lint(feedstock):
    result = run(need("conda-smithy"), "lint", "recipe", cwd=feedstock, status=None)
    assert "Traceback" not in result.stderr
    return result.stdout


def rerender(feedstock):
    offline = ["--no-check-uptodate", "--exclusive-config-file", PINNING]
    run(need("conda-smithy"), "rerender", *offline, cwd=feedstock)
    return read_jobs(feedstock)
