#!/usr/bin/env python3
"""Prints a man page, made from text that is kept elsewhere.

manual.py 1 VERSION SETTINGS_FOLDER BINARY    structpipe(1), from the binary's --help
manual.py 5 VERSION SETTINGS_FOLDER FILE      structpipe.conf(5), from the annotated settings
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path


def roff(text: str) -> str:
    """Text that prints as it is, and can be copied into a shell."""
    names = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha"}
    text = "".join(names.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return r"\&" + re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)


def verbatim(lines: list[str]) -> Iterator[str]:
    yield from [".RS 4", ".EX", *map(roff, lines), ".EE", ".RE"]


def prose(block: str) -> Iterator[str]:
    """A paragraph, in which indented lines keep their shape."""
    yield ".PP"
    for indented, lines in groupby(block.splitlines(), lambda line: line.startswith("  ")):
        if indented:
            yield from verbatim([line[2:] for line in lines])
        else:
            yield from map(roff, lines)


def options(block: str) -> Iterator[str]:
    for line in block.splitlines()[1:]:
        if option := re.fullmatch(r"  (-.*?)  +(.*)", line):
            yield from [".TP", f".B {roff(option[1])}", roff(option[2])]
        else:
            yield roff(line.strip())


def help_blocks(binary: str, *command: str) -> list[str]:
    text = subprocess.check_output([Path(binary).resolve(), *command, "--help"], text=True)
    return text.strip().split("\n\n")


def command_section(binary: str, name: str) -> Iterator[str]:
    usage, *blocks = help_blocks(binary, name)
    yield f".SS {roff(usage.removeprefix('Usage: '))}"
    for block in blocks:
        yield from options(block) if block.startswith("Options:") else prose(block)


def command_page(binary: str, folder: str) -> Iterator[str]:
    usage, summary, commands, *rest = help_blocks(binary)
    yield from [".SH NAME", rf"structpipe \- {summary[0].lower()}{summary[1:].rstrip('.')}"]
    yield from [".SH SYNOPSIS", roff(usage.removeprefix("Usage: ")), ".SH DESCRIPTION", summary]
    for block in [commands, *rest]:
        yield from prose(block)
    yield ".SH COMMANDS"
    for line in commands.splitlines()[1:]:
        yield from command_section(binary, line.split()[0])
    yield from files(folder)
    yield from [".SH SEE ALSO", ".BR structpipe.conf (5)"]


def settings_page(file: str, folder: str) -> Iterator[str]:
    yield from [".SH NAME", r"structpipe.conf \- the settings of structpipe", ".SH DESCRIPTION"]
    lines = filter(None, Path(file).read_text(encoding="utf-8").splitlines())
    for start, group in groupby(lines, lambda line: line[0] + " " * line.startswith("# ")):
        if start == "[":
            yield from (f".SH {roff(line)}" for line in group)
        elif start == "# ":
            yield from prose("\n".join(line[2:] for line in group))
        else:
            yield from verbatim(list(group))
    yield from files(folder)
    yield from [".SH SEE ALSO", ".BR structpipe (1)"]


def files(folder: str) -> Iterator[str]:
    yield ".SH FILES"
    for name, unit in [("structpipe", "structpipe"), ("NAME", "structpipe@NAME")]:
        yield from [".TP", f".I {roff(f'{folder}/{name}.conf')}"]
        yield f"The settings of {unit}.service."


def main(section: str, version: str, folder: str, source: str) -> None:
    title, page = {"1": ("STRUCTPIPE", command_page), "5": ("STRUCTPIPE.CONF", settings_page)}[
        section
    ]
    print(f'.TH {title} {section} "" "structpipe {version}"', ".nr HY 0", ".nh", ".ad l", sep="\n")
    print(*page(source, folder), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
