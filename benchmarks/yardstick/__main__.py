"""Score the battery of public tables, the planted problems and the hard cases."""

import argparse
import time

from benchmarks.timing import print_header, print_row
from benchmarks.yardstick import battery, classes, planted, pvalues
from benchmarks.yardstick.cases import CASES
from benchmarks.yardstick.trial import ESTIMATORS, NoDataError, Trial

CASE_PARTS = ("fitting", "recorded", "weights", "clusters")
PARTS = (*battery.MODES, "classes", "pvalues", "planted", *CASE_PARTS)


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks.yardstick", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"parts ({', '.join(PARTS)}), cases, or tables such as real/olive")
    add("--estimator", choices=ESTIMATORS, default=ESTIMATORS[0])
    add("--seeds", type=int, default=20, help="for each case, and for the planted problems")
    add("--modes", default="auto,given,heldout", help="of the battery")
    add("--limit", type=float, default=30, help="seconds of processor time for one trial")
    add("--held-out", action="store_true", help="also score the reserved tables, apart")
    options = parser.parse_args()
    options.names = options.names or PARTS
    for name in options.names:
        if name not in (*PARTS, *CASES) and name.partition("/")[0] not in battery.MODES:
            parser.error(f"there is no {name}; the cases are {', '.join(CASES)}")
    return options


def report_battery(options, reserved):
    chosen = [
        (group, table)
        for group in battery.MODES
        if any(name.partition("/")[0] == group for name in options.names)
        for table in battery.tables(group, reserved)
        if {group, f"{group}/{table}"} & set(options.names)
    ]
    if chosen:
        print(f"\n## The battery{', reserved tables' * reserved}\n")
        battery.report(options.estimator, chosen, options.modes.split(","), options.limit)


def report_cases(options):
    chosen = {
        name: case
        for part in CASE_PARTS
        for name, case in CASES.items()
        if case.part == part and {name, part} & set(options.names)
        if options.estimator in case.estimators
    }
    if chosen:
        print("\n## Hard cases\n")
        print_header("Part", "Case", "Held", "CPU s", "First failure")
    for name, case in chosen.items():
        began = time.process_time()
        try:
            rate = case.rate(options.seeds, options.estimator, limit=options.limit)
        except NoDataError as error:
            print_row(case.part, name, "", "", f"not run: {error}")
            continue
        first = next((f"seed {seed}: {why}"[:150] for seed, why in rate.failures.items()), "")
        seconds = f"{time.process_time() - began:.1f}"
        print_row(case.part, name, f"{rate.held} of {rate.trials}", seconds, first)


if __name__ == "__main__":
    options = parse()
    warm_up = Trial(0, options.estimator)
    warm_up.cluster(warm_up.normal(size=(100, 2)))  # so that no trial pays for compiling
    try:
        for reserved in (False, True)[: 1 + options.held_out]:
            report_battery(options, reserved)
            if "classes" in options.names:
                print(f"\n## Classification{', reserved tables' * reserved}\n")
                classes.report(battery.tables("real", reserved), options.seeds, options.limit)
            if "pvalues" in options.names:
                print(f"\n## Rates of outliers{', reserved tables' * reserved}\n")
                pvalues.report(options.estimator, battery.tables("real", reserved))
    except NoDataError as error:
        print(f"The battery is not run: {error}.")
    if "pvalues" in options.names:
        print("\n## Rates of outliers among simulated rows\n")
        pvalues.report_simulated(options.estimator, options.seeds)
    if "planted" in options.names:
        print("\n## Planted minorities\n")
        planted.report(options.estimator, options.seeds)
    report_cases(options)
