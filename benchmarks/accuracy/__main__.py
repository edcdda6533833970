import argparse
import sys
import warnings
from pathlib import Path

from benchmarks.accuracy import report, robustness
from benchmarks.accuracy.catalogue import SUITES, Suite
from benchmarks.accuracy.scores import measure
from benchmarks.accuracy.tables import MissingTable, Table
from kdeclf import KdeclfWarning


def run(suite: Suite, tables: list[Table], folder: Path | None, cache: Path) -> list[report.Result]:
    results = []
    for table in tables:
        try:
            rows = table.load(folder)
        except MissingTable as missing:
            print(f"Skipped {table.name}: {missing}.")
            continue
        parts = table.split(rows.labels)
        scores = [measure(classifier, rows, parts, cache) for classifier in suite.classifiers]
        print(f"{table.name}:", ", ".join(map(report.in_one_cell, scores)), file=sys.stderr)
        results.append(report.Result(table.name, rows.features.shape, scores))
    return results


def main(arguments: list[str] | None = None) -> None:
    suites = [*(suite.name for suite in SUITES), "robustness"]
    names = list(dict.fromkeys(suites + [table.name for suite in SUITES for table in suite.tables]))
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy", description="Prints the tables of docs/accuracy.md and the README."
    )
    parser.add_argument("only", nargs="*", help=f"suites or tables: any of {', '.join(names)}")
    parser.add_argument("--folder", type=Path, help="holds the tables that no package has")
    parser.add_argument("--cache", type=Path, default=Path("build/accuracy"), help="keeps the peers' figures")
    options = parser.parse_args(arguments)
    chosen = set(options.only or suites)
    if unknown := chosen.difference(names):
        parser.error(f"no suite or table is called {', '.join(sorted(unknown))}; --help lists them")
    if options.folder and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")

    warnings.simplefilter("ignore", KdeclfWarning)
    headlines = {}
    for suite in SUITES:
        if tables := [table for table in suite.tables if chosen & {suite.name, table.name}]:
            print(f"## {suite.name}\n", flush=True)
            if results := run(suite, tables, options.folder, options.cache):
                print(report.suite_table(suite, results), end="\n\n", flush=True)
            if suite.headline and len(results) == len(suite.tables):
                headlines[suite] = results
    if "robustness" in chosen:
        cases = ([name, case()] for name, case in robustness.CASES.items())
        print("## robustness", report.markdown(["case", "result"], *cases), sep="\n\n", end="\n\n")
    if headlines:
        print("## README", report.readme_table(headlines), sep="\n\n")


if __name__ == "__main__":
    main()
