"""Time what the checks for dependent rows, made-up rows and leaks add to a quick report.

DATA is the scoreboard's folder. Times are CPU seconds in a warm process, so set OMP_NUM_THREADS=1.
The search for copies, which any forecast makes, counts as part of the report.
"""

import argparse
from pathlib import Path
from time import process_time

import pandas as pd
from claims_sets import SETS

from sklearn_classhard import make_report
from sklearn_classhard._data import _labeled
from sklearn_classhard._evaluation import _planning
from sklearn_classhard.report import _study

CHECKS = (_planning, "find_made_up"), (_planning, "find_dependence"), (_study, "find_leaks")


class Clock:
    """Adds up the time in some functions, but for that in the search for copies."""

    def __init__(self):
        self.seconds, self.is_running = 0.0, False
        for module, name in CHECKS:
            setattr(module, name, self._time_check(getattr(module, name)))
        _labeled.find_copies = self._leave_out(_labeled.find_copies)

    def _time_check(self, function):
        def timed(*args):
            start, self.is_running = process_time(), True
            result = function(*args)
            self.seconds, self.is_running = self.seconds + process_time() - start, False
            return result

        return timed

    def _leave_out(self, function):
        def untimed(*args):
            start, result = process_time(), function(*args)
            self.seconds -= self.is_running * (process_time() - start)
            return result

        return untimed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", help="the sets; by default those of the design")
    options = parser.parse_args()

    sets = [s for s in SETS if (s.name in options.only if options.only else not s.is_aside)]
    clock, lines = Clock(), {}
    for each in [sets[0], *sets]:  # the first run warms up
        source = each.load(options.data)
        clock.seconds, start = 0.0, process_time()
        make_report(source, quick=True)
        rest = process_time() - start - clock.seconds
        lines[each.name] = {"checks": clock.seconds, "rest": rest, "added": clock.seconds / rest}
    print(pd.DataFrame(lines).T.sort_values("added").round(2).to_string())


if __name__ == "__main__":
    main()
