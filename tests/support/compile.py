"""Compiling small programs with the real compilers."""

from support.programs import DATA, need, run

CASES = DATA / "cases"

_SUFFIXES = {"g++": ".cpp", "clang++": ".cpp", "rustc": ".rs"}


def compile_c(folder, source, *flags, name="libcase.so", compiler="gcc"):
    """Compile one source text: to a library or an object if `name` says so, else to a program."""
    output = folder / name
    output.parent.mkdir(parents=True, exist_ok=True)
    source_file = output.with_name(name.rpartition("/")[2].partition(".")[0])
    source_file = source_file.with_suffix(_SUFFIXES.get(compiler, ".c"))
    source_file.write_text(source)
    if compiler == "rustc":
        options = ["-O", "--crate-type", "cdylib" if ".so" in name else "bin"]
    elif name.endswith(".o"):
        options = ["-O2", "-fPIC", "-c"]
    else:
        options = ["-O2", *(["-fPIC", "-shared"] if ".so" in name or ".dll" in name else [])]
    if "-fuse-ld=lld" in flags:
        need("ld.lld")
    run(need(compiler), *options, source_file, *flags, "-o", output)
    return output


def compile_case(folder, case, *flags, compiler="gcc", **options):
    """Compile one of the sources in tests/data/cases."""
    includes = [] if compiler == "rustc" else [f"-I{CASES}"]
    source = (CASES / case).read_text()
    return compile_c(folder, source, *includes, *flags, compiler=compiler, **options)
