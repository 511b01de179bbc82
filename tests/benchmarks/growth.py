"""Check that CPU grows no faster than the work, at ten times the pages or their size. Linux only.

python -m tests.benchmarks.growth [WORKLOAD ...] [--scale 0.5] [-s HTML_PARSER=lxml]

The work is the bytes of the site. Start-up would hide growth, so CPU counts only while the spider
is open, less that of the smallest site, which pays for late imports. Each figure is the least of
its runs, since noise only adds. It is the CPU of one process, so leave WORKERS unset.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.run import crawl, served

FACTOR = 10
NOISE = 1.25  # How far the CPU for each byte may rise.
SCALES = {"shop": 0.1, "fields": 0.03, "rows": 0.04}
STOPWATCH = 'EXTENSIONS={"_common.Stopwatch": 0}'
ROW = "{:<10} {:<14} {:>7} {:>8} {:>8} {:>8} {:>8}  {}"


def least_cpu(workload, sites, options, folder):
    runs = {name: [] for name in sites}
    for _ in range(options.repeat):
        for name, site in sites.items():
            crawl(sys.executable, "minicrawl", workload, site, [*options.set, STOPWATCH], folder)
            runs[name].append(float(Path(folder, "cpu").read_text()))
    return {name: min(each) for name, each in runs.items()}


def keeps_pace(workload, options):
    scale = SCALES[workload] * options.scale
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def serve(scale, **arguments):
            return stack.enter_context(served(workload, scale, folder, **arguments))

        base = serve(scale)
        sites = {
            "smallest": serve(0),
            "base": base,
            # The same real pages as the base has, since some cost more for each byte than others.
            "more pages": serve(scale * FACTOR, variety=base["size"]),
            "larger pages": serve(scale, stretch=FACTOR),
        }
        cpu = least_cpu(workload, sites, options, folder)
    net_cpu = {name: cpu[name] - cpu["smallest"] for name in sites}
    net_bytes = {name: site["bytes"] - sites["smallest"]["bytes"] for name, site in sites.items()}
    if net_cpu["base"] <= 0 or net_bytes["base"] <= 0:
        sys.exit(f"{workload} is too small to tell from start-up. Raise --scale.")
    verdicts = []
    for name, site in sites.items():
        growth = "", "", ""
        if name not in ("smallest", "base"):
            work = net_bytes[name] / net_bytes["base"]
            cost = net_cpu[name] / net_cpu["base"]
            verdicts.append(cost <= work * NOISE)
            growth = f"{work:.1f}", f"{cost:.1f}", "ok" if verdicts[-1] else "GROWS FASTER"
        figures = site["pages"], f"{site['bytes'] / 1e6:.1f}", f"{cpu[name]:.2f}"
        print(ROW.format(workload, name, *figures, *growth).rstrip(), flush=True)
    return all(verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(SCALES)}")
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of pages")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each")
    parser.add_argument("-s", "--set", action="append", default=[], help="a setting for minicrawl")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(SCALES):
        parser.error(f"no workload {unknown.pop()}; choose from {', '.join(SCALES)}")
    print(ROW.format("workload", "", "pages", "MB", "CPU s", "x work", "x CPU", "").rstrip())
    if failed := [name for name in options.workloads or SCALES if not keeps_pace(name, options)]:
        sys.exit(f"CPU grew faster than the work on {', '.join(failed)}.")


if __name__ == "__main__":
    main()
