"""The `structpipe` command of the wheel, which keeps the program beside its libraries."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = str(Path(__file__).with_name("structpipe"))
    os.execv(program, [program, *sys.argv[1:]])
