"""The command line, the settings, and what stops a start."""

import os
import re
import socket
import subprocess

import pytest

from harness import BINARY, ROOT, kinematics, particles, run


def commands():
    return re.findall(r"(?m)^  (\w+)  +[A-Z]", run("--help").stdout)


def test_every_command_has_help_with_examples():
    assert {"serve", "check", "describe", "status", "reload"} <= set(commands())
    for name in commands():
        result = run(name, "--help")
        assert result.returncode == 0
        assert f"structpipe {name}" in result.stdout.split("Examples:")[1]
    assert re.fullmatch(r"structpipe \d+\.\d+\.\d+\n", run("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["serv"], "did you mean serve"),
        (["serve", "--bogus"], "unknown option --bogus"),
        (["serve", "-c"], "-c needs a value"),
        (["serve", "extra"], "unexpected argument 'extra'"),
        (["serve", "my.conf"], "a settings file goes after -c"),
        (["describe", "my.c"], "--set transform.file=FILE"),
        (["describe", "-c", "my.c"], "-c takes settings"),
        (["serve", "-c", "/nonexistent.conf"], "/nonexistent.conf: No such file"),
        (["serve", "--set", "streams=2"], "expected section.key=value"),
        (["serve", "--set", "engine.stream=2"], "did you mean engine.streams"),
        (["serve", "--set", "transform.name=keplar"], "kepler"),
    ],
)
def test_bad_usage_names_the_cause(arguments, cause):
    result = run(*arguments)
    assert result.returncode == 2
    assert cause in result.stderr


def test_quotes_mark_text_in_params_and_are_harmless_around_numbers(start, folder, transform_file):
    override = transform_file("""struct p { char text[6]; uint8_t numbers[2]; };
        void transform(const char *in, struct p *out, const struct p *p) { *out = *p; }""")
    (folder / "a.conf").write_text('[params]\ntext = "a #b"  # c\nnumbers = "1 2"')
    assert start(override, config=folder / "a.conf").roundtrip(b"x") == b"a #b\0\0\1\2"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("[engine]\n\nstraems = 2", 3, "did you mean engine.streams"),
        ("[engin]\nstreams = 2", 2, "did you mean engine.streams"),
        ("[input]\nstreams = 2", 2, "did you mean engine.streams"),
        ("streams = 2", 1, "in no section"),
        ("[engine]\nstreams = 2\nstreams = 3", 3, "repeated; it was first set at"),
        ("[params]\na = 2\na = 3", 3, "repeated"),
        ("[engine]\nstreams = 0", 2, "from 1 to 16"),
        ("[engine]\nstreams = 2x", 2, "whole number"),
        ("[engine]\nbackend = cude", 2, "did you mean cuda"),
        ("[engine]\nbatch_size = 4 miles", 2, "such as 4MiB"),
        ("[engine]\nbatch_size = -1", 2, "such as 4MiB"),
        ("[engine]\nmax_delay = 5", 2, "with a unit"),
        ("[engine]\nmax_delay = automatic", 2, "unless it is auto"),
        ("[engine]\ndevices = first", 2, "GPU numbers"),
        ("[engine]\nstreams", 2, "key = value"),
        ("[engine\nstreams = 2", 1, "key = value"),
        ("[input]\nbind = 127.0.0.1:5555", 2, "tcp://ADDRESS:PORT"),
        ("[input]\nbind = tcp://127.0.0.1:70000", 2, "up to 65535"),
        ("[input]\nsocket = pub", 2, "pull, sub or router"),
        ("[input]\nsubscribe = a", 2, "needs input.socket = sub"),
        ("[input]\npayload_frame = 1\nparams_frame = 1", 3, "the same frame"),
        ("[input]\nsocket = router\n[output]\nsocket = push", 4, "does not go with"),
        ("[transform]\nname = wave\nfile = a.c", 3, "exclude each other"),
        ("[transform]\nname = wave\n[params]\namplitud = 1", 4, "amplitude"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(folder, text, line, cause):
    (folder / "a.conf").write_text(text)
    result = run("check", "-c", folder / "a.conf")
    assert result.returncode == 2
    assert f"a.conf:{line}: " in result.stderr
    assert cause in result.stderr


def test_a_file_with_comments_long_lines_and_relative_paths(start, folder):
    (folder / "sum.c").write_text(
        "struct p { int table[300]; };\n"
        "void transform(const int *in, int *out, const struct p *p) { *out = p->table[*in]; }"
    )
    halves = [" ".join(str(7 * i) for i in range(k, k + 150)) for k in (0, 150)]
    (folder / "a.conf").write_text(
        "# A comment\n[transform]  ; another\n    file = sum.c   # and one more\n"
        f"[params]\n  table = {halves[0]} \\\n   {halves[1]}\n"
    )
    daemon = start(config=folder / "a.conf")
    assert daemon.roundtrip((299).to_bytes(4, "little")) == (7 * 299).to_bytes(4, "little")


def test_set_replaces_what_the_file_says(start, folder):
    (folder / "a.conf").write_text("[transform]\nfile = missing.c\n[input]\nbind = ipc://unused")
    daemon = start("transform.name=kinematics", config=folder / "a.conf")
    assert len(daemon.inputs) == 1
    assert daemon.roundtrip(particles(1)) == kinematics(particles(1))


def test_the_annotated_file_and_the_docs_have_every_key(folder):
    table = (ROOT / "daemon/settings/settings_keys.c").read_text()
    keys = set()
    for section, name in re.findall(r"\bKEY\((\w+), (\w+),", table)[1:]:
        keys |= {(s, name) for s in (["input", "output"] if section == "side" else [section])}
    annotated = (ROOT / "config/structpipe.conf").read_text()
    sections = dict(re.findall(r"(?ms)^\[(\w+)\](.*?)(?=^\[|\Z)", annotated))
    sections["step"] = sections["transform"].partition("#[step.")[2]
    documented = (ROOT / "docs/settings.md").read_text()
    assert len(keys) > 40
    for section, name in keys:
        assert re.search(rf"(?m)^#?{name} =", sections[section]), (section, name)
        assert f"`{section}.{name}`" in documented
    assert run("check", "-c", ROOT / "config/structpipe.conf").returncode == 0


def test_a_transform_that_does_not_compile_shows_its_line(transform_file):
    override = transform_file("void transform(const int *in, int *out)\n{\n    *out = inn;\n}\n")
    result = run("serve", "--set", override)
    assert result.returncode == 2
    assert "transform.c:3:" in result.stderr


@pytest.mark.parametrize("key", ["input.bind", "output.bind", "metrics.listen"])
def test_a_busy_port_stops_the_start(start, key):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        daemon = start(f"{key}={'tcp://' if 'bind' in key else ''}{address}", ready=False)
        assert daemon.wait() == 1
    assert re.search(f"--set {key}: .*{address}: Address already in use", daemon.log)


def test_a_port_shared_among_threads_is_still_busy_for_a_second_daemon(start):
    first = start("input.bind=tcp://127.0.0.1:*", "input.io_threads=4")
    second = start(f"input.bind={first.inputs[0]}", "input.io_threads=4", ready=False)
    assert second.wait() == 1
    assert "Address already in use" in second.log
    assert first.command("check").returncode == 0


def test_without_a_gpu_cuda_fails_and_auto_says_why(start, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    strict = start("engine.backend=cuda", ready=False)
    assert strict.wait() == 1
    cause = re.search(r"engine.backend = cuda, but there is no usable GPU: (.+)", strict.log)[1]

    lenient = start("engine.backend=auto")
    assert f"using the CPU: {cause}" in lenient.log
    assert (lenient.status()["backend"], lenient.status()["fallback"]) == ("cpu", cause)


@pytest.mark.gpu
@pytest.mark.usefixtures("gpu")
def test_check_compares_the_back_ends():
    assert "the same bits in all" in run("check").stdout
    fast = run("check", "--set", "transform.math=fast", "--set", "transform.name=kepler")
    assert re.search(r"results differ, by at most \S+ \(a relative", fast.stdout)


def test_a_preloaded_library_may_use_sockets_before_main(folder):
    """As those of compute-sanitizer and Nsight do."""
    if re.search(rb"lib[at]san", subprocess.check_output(["ldd", BINARY])):
        pytest.skip("a sanitizer's own library has to come first")
    (folder / "early.c").write_text("""#include <stdio.h>
        #include <sys/socket.h>
        __attribute__((constructor)) static void early(void) { printf("%zd ", recv(-1, 0, 0, 0)); }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "early.c", "-o", "early.so"], cwd=folder, check=True)
    result = run("--version", env={**os.environ, "LD_PRELOAD": str(folder / "early.so")})
    assert result.stdout.startswith("-1 structpipe")
