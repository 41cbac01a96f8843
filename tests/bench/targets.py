"""Rows that are measured against targets: their options, their outcomes and the report."""

import argparse
import importlib.util
import json
import os
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Skipped(Exception):
    pass


def at_least(target, ratio, of):
    return {"ratio": ratio, "of": of, "target": f">= {target}", "met": ratio >= target}


def at_most(target, ratio, of):
    return {"ratio": ratio, "of": of, "target": f"<= {target}", "met": ratio <= target}


def needs(module, cure):
    if importlib.util.find_spec(module) is None:
        raise Skipped(f"{sys.executable} has no module {module}; {cure}")


def attempt(row):
    try:
        return row()
    except Skipped as reason:
        return {"skipped": str(reason)}
    except Exception as error:
        return {"failed": f"{type(error).__name__}: {error}"}


def describe_ratio(ratio):
    text = f"{ratio['ratio']:.2f}x {ratio['of']}"
    if "target" not in ratio:
        return text
    return f"{text} ({ratio['target']}: {'met' if ratio['met'] else 'MISSED'})"


def describe(result):
    if "ratios" not in result:
        return "".join(f"{outcome}: {reason}" for outcome, reason in result.items())
    rate = result.get("records_per_second")
    figure = f"{rate / 1e6:9.4g} M records/s" if rate else ""
    return f"{figure:21}  {', '.join(map(describe_ratio, result['ratios']))}"


def add_choice(parser, flag, groups):
    """An option that takes names, and the names of groups of them. The default is all."""
    known = [name for names in groups.values() for name in names]

    def parse(text):
        names = [name for word in text.split(",") if word for name in groups.get(word, [word])]
        if unknown := set(names) - set(known):
            raise argparse.ArgumentTypeError(f"there is no {', '.join(unknown)}")
        return list(dict.fromkeys(names))

    listed = ", ".join(f"{group} ({', '.join(names)})" for group, names in groups.items())
    parser.add_argument(flag, type=parse, default=known, help=f"any of {listed}; by default all")


def make_parser(description, gpu_rows, cpu_rows):
    parser = argparse.ArgumentParser(description=description)
    binary = os.environ.get("STRUCTPIPE_BINARY", ROOT / "build/structpipe")
    parser.add_argument("--binary", default=binary, help="(build/structpipe)")
    add_choice(parser, "--rows", {"gpu": gpu_rows, "cpu": cpu_rows})
    parser.add_argument("--seconds", type=float, default=0.25, help="of each timing (0.25)")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for every job"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="is written after each result")
    return parser


class Report:
    def __init__(self, options):
        self.options, self.start, self.results = options, time.monotonic(), {}

    def add(self, name, measure):
        result = self.results[name] = attempt(measure)
        print(f"{time.monotonic() - self.start:5.1f} s  {name:27}{describe(result)}", flush=True)
        if self.options.json:
            report = {"set": self.options.set, "rows": self.results}
            self.options.json.write_text(json.dumps(report, indent=2))

    def status(self):
        results = self.results.values()
        failed = any("failed" in result for result in results)
        met = all(r.get("met", True) for result in results for r in result.get("ratios", []))
        return int(failed or not met)
