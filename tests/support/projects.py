"""Small projects of each build system, with the habits that get in a level's way.

Each installs a program or a module named `probe`, which tells the level that it was compiled for.
"""

from textwrap import dedent

from support.programs import need, run

LEVEL_H = """
    #if defined(__AVX512F__)
    #define LEVEL 4
    #elif defined(__AVX2__)
    #define LEVEL 3
    #elif defined(__SSE4_2__)
    #define LEVEL 2
    #else
    #define LEVEL 1
    #endif
"""
PROGRAM_C = """
    #include <stdio.h>
    #include "level.h"
    int main(void) { printf("x86-64-v%d\\n", LEVEL); return 0; }
"""
MODULE_C = """
    #include <Python.h>
    #include "level.h"
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "probe", NULL, -1};
    PyMODINIT_FUNC PyInit_probe(void) {
        PyObject *module = PyModule_Create(&definition);
        PyModule_AddIntConstant(module, "level", LEVEL);
        return module;
    }
"""
PROGRAM_RS = """
    fn main() {
        assert!(cfg!(own_flag), "the project's own flags were lost");
        let level = 1 + cfg!(target_feature = "sse4.2") as u8 + cfg!(target_feature = "avx2") as u8;
        println!("x86-64-v{level}");
    }
"""
CARGO_TOML = """
    [package]
    name = "probe"
    version = "1.10.0"
    edition = "2021"
    license = "MIT/Apache-2.0"
"""
PATCH = "--- a/fast.c\n+++ b/fast.c\n@@ -1 +1 @@\n-int slow;\n+int fast;\n"
_PROGRAM = {"level.h": LEVEL_H, "probe.c": PROGRAM_C}
_MODULE = {"level.h": LEVEL_H, "probe.c": MODULE_C}


def _pyproject(requires, backend, version='version = "1.10"'):
    return f"""
        [build-system]
        requires = ["{requires}"]
        build-backend = "{backend}"
        [project]
        name = "probe"
        {version}
    """


PROJECTS = {
    "setuptools": _MODULE
    | {
        "setup.py": """
            from setuptools import Extension, setup
            setup(name="Probe", version="1." + "10", ext_modules=[Extension("probe", ["probe.c"])])
        """
    },
    "scikit-build-core": _MODULE
    | {
        "pyproject.toml": _pyproject("scikit-build-core", "scikit_build_core.build"),
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.18)
            project(probe)
            find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
            python_add_library(probe MODULE probe.c WITH_SOABI)
            install(TARGETS probe DESTINATION .)
        """,
    },
    "meson-python": _MODULE
    | {
        "pyproject.toml": _pyproject("meson-python", "mesonpy", 'dynamic = ["version"]'),
        "meson.build": """
            project('probe', 'c', version: '1.10')
            python = import('python').find_installation(pure: false)
            python.extension_module('probe', 'probe.c', install: true)
        """,
    },
    "maturin": {
        "pyproject.toml": _pyproject("maturin>=1,<2", "maturin", 'dynamic = ["version"]'),
        "Cargo.toml": CARGO_TOML,
        ".cargo/config.toml": '[build]\nrustflags = ["--cfg", "own_flag"]\n',
        "src/main.rs": PROGRAM_RS,
    },
    # It overwrites its flags, installs nothing, and asks for a CMake of long ago.
    "cmake": _PROGRAM
    | {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.1)
            set(RELEASE 1.10)
            project(probe VERSION ${RELEASE} DESCRIPTION "Tells (all) its level")
            set(CMAKE_C_FLAGS "-O2")
            add_executable(probe probe.c)
        """
    },
    "meson": _PROGRAM
    | {
        "meson.build": """
            project('probe', 'c',
              version: '1.10', license: 'MIT')
            executable('probe', 'probe.c', dependencies: dependency('zlib'), install: true)
        """
    },
    # As in many a release archive, its .gitignore names a file that it cannot do without.
    "autotools": _PROGRAM
    | {
        ".gitignore": "level.h",
        "configure.ac": """
            AC_INIT([probe], [1.10])
            AM_INIT_AUTOMAKE([foreign])
            AC_PROG_CC
            AC_CONFIG_FILES([Makefile])
            AC_OUTPUT
        """,
        "Makefile.am": "bin_PROGRAMS = probe\nprobe_SOURCES = probe.c\n",
    },
    # It names its compiler, runs a tool of its own, and would install outside any prefix.
    "make": _PROGRAM
    | {
        "Makefile": """
            VERSION = 1.10
            CC = gcc
            CFLAGS = -O2
            probe: probe.c
            \t$(CC_FOR_BUILD) $(CFLAGS_FOR_BUILD) probe.c -o tool
            \ttest "$$(./tool)" = x86-64-v1 && rm tool
            \t$(CC) $(CFLAGS) probe.c -o probe
            install:
            \tcp probe /nonexistent/bin
        """
    },
    "fortran": {
        "Makefile": "VERSION = 1.10\nprobe: probe.F90\n\tgfortran -O2 probe.F90 -o probe\n",
        "probe.F90": """
            use iso_fortran_env
            character(:), allocatable :: options
            options = compiler_options() // ' '
            options = options(index(options, '-march=', back=.true.) + 7:)
            print '(a)', options(:index(options, ' ') - 1)
            end
        """,
    },
    "cargo": {
        "Cargo.toml": CARGO_TOML,
        ".cargo/config.toml": """
            [target.x86_64-unknown-linux-gnu]
            rustflags = ["--cfg", "own_flag"]
        """,
        "src/main.rs": PROGRAM_RS,
    },
    "script": _PROGRAM
    | {
        "VERSION": "1.10\n",
        "build.sh": 'mkdir -p "$PREFIX/bin"; cc probe.c -o "$PREFIX/bin/probe"',
    },
}


def _native_rules(names):
    """What Bazel 6 would download only passes these on to the rules that it has built in."""
    return "".join(f"def {name}(**given): native.{name}(**given)\n" for name in names.split())


# It runs a tool of its own, which must not get the level.
BAZEL = _PROGRAM | {
    ".bazelversion": "6.5.0\n",
    "VERSION": "1.10\n",
    "WORKSPACE": """
        local_repository(name = "rules_cc", path = "rules")
        local_repository(name = "rules_java", path = "rules")
    """,
    ".bazelignore": "rules",
    **dict.fromkeys(["rules/WORKSPACE", "rules/cc/BUILD", "rules/java/BUILD"], ""),
    "rules/cc/defs.bzl": _native_rules("cc_binary cc_library cc_toolchain cc_toolchain_suite"),
    "rules/java/defs.bzl": _native_rules("java_import java_runtime java_toolchain"),
    "BUILD": """
        cc_binary(name = "probe", srcs = ["probe.c", "level.h", "made.h"])
        genrule(
            name = "make",
            tools = ["//tool"],
            outs = ["made.h"],
            cmd = "$(location //tool) | grep -x x86-64-v1 && touch $@",
        )
    """,
    "tool/BUILD": """
        cc_binary(
            name = "tool",
            srcs = ["probe.c", "level.h"],
            tags = ["manual"],
            visibility = ["//visibility:public"],
        )
    """,
    **{f"tool/{name}": text for name, text in _PROGRAM.items()},
}


def write_project(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return folder


def commit_and_tag(folder, tag=None):
    git = [need("git"), "-C", folder, "-c", "user.name=a", "-c", "user.email=a"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--allow-empty", "-m", "a")
    if tag:
        run(*git, "tag", tag)
