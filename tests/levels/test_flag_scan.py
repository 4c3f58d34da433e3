import pytest

from isaforge.levels.flag_scan import scan_text, scan_tree


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("opts = ['-O3', '-march=native']", "-march=native"),
        ("CFLAGS += -O2 -mavx2", "-mavx2"),
        ("CFLAGS=-msse4.1", "-msse4.1"),
        ("target_compile_options(a PRIVATE -msse4)", "-msse4"),
        ("build --copt=-march=haswell", "-march=haswell"),
        ("export CFLAGS='-march=x86-64'", "-march=x86-64"),
        ('rustflags = ["-C", "target-cpu=native"]', "target-cpu=native"),
        ("RUSTFLAGS=-Ctarget-cpu=native", "-Ctarget-cpu=native"),
        ("RUSTFLAGS='-C target-feature=+avx2,+fma'", "-C target-feature=+avx2,+fma"),
        ("GOAMD64=v3 go build", "GOAMD64=v3"),
        ('set "CL=/arch:AVX2"', "/arch:AVX2"),
        ("icc -xHost", "-xHost"),
    ],
)
def test_a_defeating_flag_is_found_with_its_line(line, flag):
    (found,) = scan_text(f"first\n{line}\n", "build.sh")
    assert (found.file, found.line, found.flag) == ("build.sh", 2, flag)


@pytest.mark.parametrize(
    "line",
    [
        "cc -mtune=native -msse2 -m64 -mno-avx2",
        "cc -march=armv8-a+crc",
        "cc -march=x86-64-v${level} -march=${ARCH}",
        "cc -march=x86-64-v{{ microarch_level }}",
        "RUSTFLAGS=-Ctarget-feature=+crt-static,-avx",
        "GOAMD64=v${level}",
        "python -mpip install .",
        "cc -O2  # not -march=native",
        "REM /arch:AVX2",
    ],
)
def test_harmless_flags_and_comments_are_passed_over(line):
    assert scan_text(line, "build.sh") == []


def test_a_tree_is_scanned_in_its_build_files_alone(tmp_path):
    files = {
        ".cargo/config.toml": 'rustflags = ["-Ctarget-cpu=native"]',
        "lib/CMakeLists.txt": "\r\nadd_compile_options(-mavx2)\r\n",
        "main.go": "// uses -mavx\n// #cgo CFLAGS: -mfma",
        "README.md": "Try -march=native",
        "build/CMakeCache.txt": "",
        "build/flags.cmake": "-march=native",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [(found.file, found.line) for found in scan_tree(tmp_path)] == [
        ("main.go", 2),
        (".cargo/config.toml", 1),
        ("lib/CMakeLists.txt", 2),
    ]
