"""The memory that `channel patch --apply` and `--undo` take, beside the size of the index.

The channel is a mirror that lists as much as a platform of conda-forge, and holds one faulty file.
"""

import argparse
import hashlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

from measure import ROOT, hold, measure, show

from isaforge.base.compression import zstd
from isaforge.conda.channels.index import package_record

sys.path.insert(0, str(ROOT / "tests"))
from support.packages import library, pack_conda

VERSIONS_PER_NAME = 40


def listed(number):
    name, version = divmod(number, VERSIONS_PER_NAME)
    digest = hashlib.sha256(b"%d" % number).hexdigest()
    record = {"name": f"package{name}", "version": f"1.{version}", "build": f"h{digest[:7]}_0"}
    record |= {"build_number": 0, "license": "BSD-3-Clause", "subdir": "linux-64", "size": number}
    record |= {"md5": digest[:32], "sha256": digest, "timestamp": 1_700_000_000_000 + number}
    record["depends"] = [f"package{name // n} >=1.{version},<2.0a0" for n in range(2, 8)]
    return "{name}-{version}-{build}.conda".format(**record), record


def write_index(folder, megabytes):
    faulty = pack_conda(folder, {"lib/libdemo.so": library(folder.parents[1], 3)})
    index = folder / "repodata.json"
    with index.open("w") as stream:
        stream.write('{"info":{"subdir":"linux-64"},"packages":{},"packages.conda":{')
        number = written = 0
        while written < megabytes * 2**20:
            written += stream.write(json.dumps(dict([listed(number)]), separators=",:")[1:-1] + ",")
            number += 1
        stream.write(json.dumps({faulty.name: package_record(faulty)})[1:] + "}")
    with index.open("rb") as plain, zstd.open(f"{index}.zst", "wb") as packed:
        shutil.copyfileobj(plain, packed)
    return index.stat().st_size / 2**20


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=228)
    with tempfile.TemporaryDirectory() as scratch:
        channel = Path(scratch, "channel")
        size = write_index(channel / "linux-64", parser.parse_args().megabytes)
        patch = [sys.executable, "-m", "isaforge", "channel", "patch", channel]
        env = {"XDG_CACHE_HOME": scratch}
        costs = {"--apply": measure([*patch, "--apply", "--name", "demo"], env=env)}
        costs["--undo"] = measure([*patch, "--undo"], env=env)
    print(f"an index of {size:.0f} MB")
    show(costs)
    met = [
        hold(f"memory of {name}, by the index", c.peak_mb / size, 3) for name, c in costs.items()
    ]
    sys.exit(not all(met))
