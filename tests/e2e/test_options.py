"""Abbreviated options, an output that only `run` gives a file, and files with a torn end."""

import numpy as np
import pytest

from file_fixtures import copy_fixture as copy_fixture
from file_fixtures import npy
from harness import kinematics, particles, run

CPU = "--set=engine.backend=cpu"
ALWAYS = "config= set= help"
READ = f"{ALWAYS} input-format= column= decimal= no-header"
PEER = "endpoint= server-key= secret-key= topic= timeout= output-format="
SURVEY = f"{READ} input= records= producers= seconds= json"
# The options of release 0.1.0. Those with = take a value.
RELEASED = {
    "serve": ALWAYS,
    "run": f"{READ} output-format=",
    "send": f"{READ} {PEER} records= output=",
    "recv": f"{ALWAYS} {PEER} count=",
    "check": f"{READ} input=",
    "describe": f"{ALWAYS} json",
    "status": f"{ALWAYS} watch json",
    "reload": ALWAYS,
    "bench": f"{SURVEY} no-sockets",
    "tune": f"{SURVEY} time=",
}
POINT = "struct r { double position[3]; };"
POINTS = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize("command", RELEASED)
def test_the_shortest_abbreviations_of_released_options_still_work(command):
    options = RELEASED[command].split()
    words = []
    for option in options:
        prefixes = (option[:length] for length in range(1, len(option.removesuffix("=")) + 1))
        unique = [p for p in prefixes if sum(other.startswith(p) for other in options) == 1]
        if unique and option != "help":
            words.append(f"--{unique[0]}{'=x' * option.endswith('=')}")
    done = run(command, *words, "--h")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("option", ["--o", "--outpu", "--output", "--output-f"])
def test_output_is_short_for_output_format(option):
    done = run("run", CPU, "-", "-", option, "csv", input="")
    assert (done.returncode, done.stdout) == (0, "position[0],position[1],position[2]\n")


def test_recv_takes_output_for_a_format_unless_it_names_an_output(start, folder):
    named = "output.tsv.from=input", f"output.tsv.bind=ipc://{folder}/tsv"
    daemon = start(*named)
    daemon.producer().send(particles(1))
    assert daemon.command("recv", "--output", "csv", "--count=1").stdout.startswith("position[0],")
    done = daemon.command("recv", "--output", "tsv", "--count=1", text=False)
    assert done.stdout == particles(1).tobytes()


def test_only_run_takes_an_output_that_goes_nowhere(folder):
    nowhere = "--set=output.kept.from=input"
    particles(3).tofile(folder / "in.raw")
    files = folder / "in.raw", folder / "out", "--output", f"kept={folder}/kept.raw"
    done = run("run", CPU, nowhere, *files, "--output", "csv")
    assert done.returncode == 0, done.stderr
    assert (folder / "kept.raw").read_bytes() == particles(3).tobytes()
    assert np.loadtxt(files[1], delimiter=",", skiprows=1).tobytes() == kinematics(particles(3))
    for command in ["serve"], ["check"], ["recv", "--output=kept"]:
        done = run(*command, CPU, nowhere)
        assert done.returncode == 2
        assert "[output.kept] needs bind, connect or file" in done.stderr


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (POINTS.tobytes() + bytes(23), "in.raw"),
        (POINTS.tobytes() + bytes(1), "-"),
        (npy(POINTS) + bytes(30), "in.npy"),
        (npy(POINTS) + bytes(30), "-"),
        ("x,y,z\n0,1,2\n3,4,5\n6,", "in.csv"),
        ('x,y,z,note\n0,1,2,a\n3,4,5,b\n6,7,8,"two\n', "in.csv"),
    ],
    ids=["raw", "raw-pipe", "npy", "npy-pipe", "csv", "csv-in-quotes"],
)
def test_the_whole_records_of_a_torn_file_can_be_read(copy, content, name):
    assert "--drop-tail reads the records before" in copy(POINT, content, name, fails=True)
    assert np.load(copy(POINT, content, name, "--drop-tail")).tobytes() == POINTS.tobytes()


@pytest.mark.parametrize(("last", "warns"), [("", False), ("6,7,8", True)])
def test_only_a_row_with_a_line_end_is_whole(transform_file, last, warns):
    source = transform_file("void transform(const int (*in)[3], int *out) { *out = (*in)[2]; }")
    options = "--input-format=csv", "--no-header", "--drop-tail", "--set", source
    done = run("run", CPU, "-", "-", *options, input=f"0,1,2\n3,4,5\n{last}".encode(), text=False)
    assert done.stdout == np.int32([2, 5]).tobytes()
    assert (b":3: left out the last row" in done.stderr) == warns
