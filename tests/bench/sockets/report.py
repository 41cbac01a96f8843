"""Turns samples into medians, verdicts, text and JSON."""

import statistics
from dataclasses import dataclass

from measure import Sample
from rows import RATE, Medians, Row, Target


@dataclass(frozen=True)
class Verdict:
    contender: str
    figure: float
    text: str
    target: str | None
    met: bool | None


@dataclass(frozen=True)
class Result:
    name: str
    title: str
    samples: dict[str, list[Sample]]
    medians: Medians
    verdicts: list[Verdict]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def judge(target: Target, contender: str, medians: Medians) -> Verdict:
    figure = target.figure(medians[contender], medians)
    text = target.text.format(number(figure))
    if target.at_least is not None:
        return Verdict(contender, figure, text, f"≥ {target.at_least}", figure >= target.at_least)
    if target.at_most is not None:
        return Verdict(contender, figure, text, f"≤ {target.at_most}", figure <= target.at_most)
    return Verdict(contender, figure, text, None, None)


def summarise(row: Row, samples: dict[str, list[Sample]], earlier: list[Result]) -> Result:
    medians = {
        name: {key: statistics.median(sample[key] for sample in taken) for key in taken[0]}
        for name, taken in samples.items()
    }
    known = medians | {
        f"{result.name}/{name}": median
        for result in earlier
        for name, median in result.medians.items()
    }
    verdicts = []
    for subject in row.subjects:
        for target in row.targets:
            try:
                verdicts.append(judge(target, subject.name, known))
            except (KeyError, ZeroDivisionError):
                continue  # A contender or row that it needs failed or was left out.
    return Result(row.name, row.title, samples, medians, verdicts)


def headline(median: Sample) -> str:
    if RATE in median:
        return f"{number(median[RATE] / 1e6)} M/s"
    if "median_us" in median:
        return f"{number(median['median_us'])} µs, p99 {number(median['p99_us'])}"
    if "cpu_percent" in median:
        return f"{median['cpu_percent']:.3f}%"
    scaled = f"{number(median['more_records'])}× and {number(median['larger_messages'])}×"
    return f"{number(median['base_seconds'] * 1e3)} ms, then {scaled}"


def details(median: Sample, samples: list[Sample]) -> str:
    parts = []
    if RATE in median and len(samples) > 1:
        rates = [sample[RATE] / 1e6 for sample in samples]
        parts.append(f"{number(min(rates))} to {number(max(rates))}")
    if "cores" in median:
        parts.append(f"{median['cores']:.1f} cores, generator {median['load_cores']:.1f}")
    if "peak_rss_mib" in median:
        parts.append(f"{median['peak_rss_mib']:.0f} MiB")
    if "pcie_upload" in median:
        parts.append(f"PCIe upload {number(median['pcie_upload'] / 1e6)} M/s")
    return "; ".join(parts)


def busiest_threads(median: Sample) -> str:
    return "; ".join(
        f"{whose} busiest thread runs {median[f'{prefix}thread_running']:.0%}, "
        f"waits for a core {median[f'{prefix}thread_waiting']:.0%}"
        for whose, prefix in (("its", ""), ("the generator's", "load_"))
        if f"{prefix}thread_running" in median
    )


def verdicts_of(result: Result, contender: str) -> str:
    return "; ".join(
        verdict.text
        + (f" ({verdict.target}: {'met' if verdict.met else 'MISSED'})" if verdict.target else "")
        for verdict in result.verdicts
        if verdict.contender == contender
    )


def progress(result: Result) -> str:
    lines = [f"{result.name}: {result.title}"]
    for name, median in result.medians.items():
        lines.append(f"  {name:<16}{headline(median):>18}  {details(median, result.samples[name])}")
        lines += [
            f"    {text}" for text in (busiest_threads(median), verdicts_of(result, name)) if text
        ]
    return "\n".join(line.rstrip() for line in lines)


def table(results: list[Result], subjects: list[str]) -> str:
    """Markdown, with a line for each row and subject."""
    lines = [
        "| Load | structpipe | Cores | Peak RSS | Others | Against the target |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    for result in results:
        others = "; ".join(
            f"{name} {headline(median)}"
            for name, median in result.medians.items()
            if name not in subjects
        )
        for name in subjects:
            median = result.medians.get(name, {})
            cells = [
                result.title if name == subjects[0] else f"… with {name}",
                headline(median) if median else "none",
                f"{median['cores']:.1f}" if "cores" in median else "",
                f"{median['peak_rss_mib']:.0f} MiB" if "peak_rss_mib" in median else "",
                others if name == subjects[0] else "",
                verdicts_of(result, name),
            ]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
