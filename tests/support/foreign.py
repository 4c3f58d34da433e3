"""Compiling for Windows and macOS, with no SDK, and looking into what comes out."""

import functools
import zipfile

from hypothesis import strategies as st

from isaforge.audit.analysis.binary import audit_binary
from isaforge.base.errors import IsaforgeError
from support.compile import compile_c
from support.programs import need, pypi_wheel, run

MINGW = "x86_64-w64-mingw32-gcc"

# `chosen` is reached only through the table, and `cases` ends with a jump table.
MODULE = """
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#define IMPORT __declspec(dllimport)
#else
#define EXPORT
#define IMPORT
#endif
IMPORT unsigned long GetTickCount(void);
float xs[64];
volatile int seen;

__attribute__((constructor)) void set_up(void) { for (int i = 0; i < 64; i++) xs[i] *= 3; }
int chosen(int x) { return x + GetTickCount() * seen; }
int (*table[])(int) = {chosen};

EXPORT int cases(int x) {
    switch (x) {
    case 0: seen = 5; break;
    case 1: seen += 9; break;
    case 2: seen = GetTickCount(); break;
    case 3: seen ^= 77; break;
    case 4: seen *= 13; break;
    case 5: seen -= 3; seen *= 7; break;
    }
    return seen;
}
EXPORT long PyInit_demo(void) { return table[seen](1); }
"""


def clang_object(folder, source, target, *flags):
    flags = ["-O2", "-c", f"--target={target}", *flags]
    return compile_c(folder, source, *flags, name=f"{target}.obj", compiler="clang")


def macho(folder, source, *flags, arch="x86_64", system="10.9", link=("-bundle",)):
    """A Mach-O file from clang and lld, whose undefined symbols are left to the loader."""
    output = folder / f"demo-{arch}"
    run(
        *(need("lld"), "-flavor", "darwin", "-arch", arch, "-undefined", "dynamic_lookup"),
        *("-platform_version", "macos", system, system, *link, "-o", output),
        clang_object(folder, source, f"{arch}-apple-macos{system}", *flags),
    )
    return output.read_bytes()


def published_binary(name, version, platform, member):
    """One member, named by its ending, of a wheel that was built on the system itself."""
    wheel = pypi_wheel(name, version, f"--platform={platform}", "--python-version=3.11")
    with zipfile.ZipFile(wheel) as archive:
        (found,) = [each for each in archive.namelist() if each.endswith(member)]
        return archive.read(found)


def pairs(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


def names(image, addresses):
    found = image.name_functions(addresses)
    return {found[address] for address in addresses}


def entries(image, kind):
    return [entry.address for entry in image.entries if entry.kind == kind]


@functools.cache
def damaged(data):
    """The file with a few of its words overwritten. Zero padding is spared, as nothing reads it."""
    offsets = [at for at in range(8, len(data) - 4, 4) if any(data[at - 4 : at + 4])]
    words = st.binary(min_size=4, max_size=4) | st.sampled_from([bytes(4), b"\xff" * 4])

    def overwrite(damage):
        copy = bytearray(data)
        for offset, word in damage.items():
            copy[offset : offset + 4] = word
        return bytes(copy)

    return st.dictionaries(st.sampled_from(offsets), words, min_size=1, max_size=6).map(overwrite)


def assert_verdict_or_clear_error(data, format):
    try:
        assert audit_binary(data).format == format
    except IsaforgeError as error:
        assert error.message.startswith((f"cut-off or corrupt {format} file: ", "not an ELF, PE"))
