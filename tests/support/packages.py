"""Small real libraries, wheels and conda packages."""

import base64
import bz2
import functools
import hashlib
import io
import json
import tarfile
import tempfile
import zipfile
from pathlib import Path

from isaforge.base.compression import zstd
from support.programs import need, run

# The compiler turns these into POPCNT and SSE4.1 at v2, and into AVX2, FMA and BMI from v3.
_SOURCE = """
float xs[64], ys[64];
int counts[64], factors[64];
volatile unsigned long bits = 0xF0F0;

void work(void) {
    for (int i = 0; i < 64; i++) ys[i] = xs[i] * ys[i] + 1.0f;
    for (int i = 0; i < 64; i++) counts[i] *= factors[i];
    bits = __builtin_popcountl(bits) << (bits & 7);
}

__attribute__((constructor)) static void start(void) { work(); }
"""


def library(folder, level=1, *, name="libdemo.so", flags=()):
    """A shared library whose constructor runs the instructions of `level`."""
    march = "x86-64" if level == 1 else f"x86-64-v{level}"
    wide = ["-mprefer-vector-width=512"] if level == 4 else []
    return _write(Path(folder, name), compiled(_SOURCE, f"-march={march}", *wide, *flags))


@functools.cache
def compiled(source, *flags):
    """The bytes of a shared library that gcc makes of C source."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "library.so")
        gcc = [need("gcc"), "-O3", "-shared", "-fPIC", "-xc", "-", "-o", output]
        run(*gcc, *flags, input=source)
        return output.read_bytes()


def half_precision_library():
    """A build for AVX in which one function uses F16C."""
    source = "float widen(_Float16 half) { return half; }"
    source += "".join(f"float f{n}(float x) {{ return x * {n}.5f; }}" for n in range(30))
    return compiled(source, "-mf16c")


def variant_json(*labels):
    """A variant.json or variants.json in which `x86_64_vN` stands for level N."""
    return json.dumps(
        {
            "$schema": "https://variants-schema.wheelnext.dev/peps/850/v0.2.0.json",
            "default-priorities": {"namespace": ["x86_64"]},
            "providers": {"x86_64": {"requires": ["x86-64-variant-provider"]}},
            "variants": {
                label: {} if label == "null" else {"x86_64": {"level": [label[-2:]]}}
                for label in labels
            },
        }
    )


def pack_wheel(
    folder,
    files,
    *,
    name="demo",
    version="1.0",
    tag="py3-none-linux_x86_64",
    label=None,
    metadata="",
):
    """An installable wheel. `files` maps names to bytes, text or paths; None leaves one out."""
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    standard = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{info}/variant.json": variant_json(label) if label else None,
    }
    contents = _as_bytes(files | standard | files)
    rows = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in contents.items()]
    contents[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()
    filename = "-".join(filter(None, [stem, tag, label])) + ".whl"
    return _write(Path(folder, filename), _zip(contents, zipfile.ZIP_DEFLATED))


def pack_conda(folder, files, *, name="demo", version="1.0", build="0", suffix=".conda", **index):
    """An installable conda package. `index` adds to its index.json: `depends`, `build_number`."""
    contents = _as_bytes(files)
    identity = {"name": name, "version": version, "build": build, "subdir": "linux-64"}
    paths = [
        {
            "_path": path,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(data).hexdigest(),
            "size_in_bytes": len(data),
        }
        for path, data in contents.items()
    ]
    info = _as_bytes(
        {
            "info/index.json": json.dumps({**identity, "build_number": 0, "depends": [], **index}),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
            "info/files": "".join(f"{path}\n" for path in contents),
        }
    )
    stem = f"{name}-{version}-{build}"
    if suffix == ".tar.bz2":
        return _write(Path(folder, stem + suffix), bz2.compress(tar(info | contents)))
    parts = {
        "metadata.json": b'{"conda_pkg_format_version": 2}',
        f"pkg-{stem}.tar.zst": zstd.compress(tar(contents)),
        f"info-{stem}.tar.zst": zstd.compress(tar(info)),
    }
    return _write(Path(folder, stem + suffix), _zip(parts, zipfile.ZIP_STORED))


def tar(contents):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in contents.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode = len(data), 0o755
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def _zip(contents, compression):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in contents.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = 0o100755 << 16
            archive.writestr(info, data, compression)
    return buffer.getvalue()


def _as_bytes(files):
    def content(source):
        if isinstance(source, Path):
            return source.read_bytes()
        return source.encode() if isinstance(source, str) else source

    return {name: content(source) for name, source in files.items() if source is not None}


def _digest(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
