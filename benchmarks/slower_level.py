"""bottleneck 1.6.1, in which v3 slows some functions down: what `build` says of it on this CPU."""

import sys
from dataclasses import replace

from measure import ROOT

from isaforge.builder.pipeline import BuildOptions, build
from isaforge.report.build import show
from isaforge.report.progress import TerminalProgress
from isaforge.spec.init import init
from isaforge.spec.model import Benchmark, SpecTests
from isaforge.spec.reader import read_spec

CALLS = ("move_std(a, 50)", "move_var(a, 50)", "nanstd(a)", "ss(a)")
COMMAND = (
    "python -m timeit -n 3000 -r 1"
    " -s 'import bottleneck, numpy; a = numpy.random.default_rng(0).random(50_000)' 'bottleneck.{}'"
)


def main():
    folder = ROOT / ".cache" / "bench-slower-level"
    init("bottleneck==1.6.1", folder / "spec.yaml", force=True)
    benchmark = Benchmark(tuple(map(COMMAND.format, CALLS)))
    spec = read_spec(folder / "spec.yaml")
    spec = replace(spec, levels=(1, 3), test=SpecTests(), benchmark=benchmark)
    result = build(spec, folder, BuildOptions(only="wheel"), TerminalProgress())
    show(result)
    if not any(timing.speed.verdict == "slower" for timing in result.timings):
        sys.exit("no function was slower at v3 on this CPU")


if __name__ == "__main__":
    main()
