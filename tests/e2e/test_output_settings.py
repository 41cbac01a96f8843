"""The settings of several outputs, as `structpipe check` judges them."""

import pytest

from harness import run

A = "[output.a]\nbind = ipc://a\n"
SOCKET_KEYS = [
    "socket = push",
    "bind = ipc://a",
    "connect = ipc://a",
    "queue = 1000",
    "io_threads = 1",
    "check_layout = true",
    "secret_key = a.key",
    "allowed_keys = a.txt",
    "consumers = 1",
    "sequence = true",
    "coalesce = true",
]


def check(folder, text, *overrides):
    (folder / "a.conf").write_text(text)
    return run("check", "-c", folder / "a.conf", *(f"--set={item}" for item in overrides))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("[output.a b]\nbind = ipc://a", 2, "'a b' cannot name an output"),
        ('[output.a"]\nbind = ipc://a', 2, "letters, digits, _ and -"),
        ("[output.]\nbind = ipc://a", 2, "cannot name an output"),
        (f"[output.{'a' * 33}]\nbind = ipc://a", 2, "1 to 32"),
        ("[output.Default]\nbind = ipc://a", 2, "reserved for [output]"),
        ("[output.a]\nfrom = input", 2, "[output.a] needs bind, connect or file"),
        (A + "from = unpack", 3, "'unpack' for output.a.from: expected last or input"),
        (A + "from = inptu", 3, "did you mean input"),
        (A + "consumer = 2", 3, "did you mean output.a.consumers"),
        ("[output]\nenabled = false", 2, "only an [output.NAME] can be turned off"),
        (A + "consumers = 0", 3, "from 1 to"),
        (A + "consumers = 2\nwhen_full = drop", 3, "consumers needs output.a.when_full = block"),
        (A + "drain_timeout = 1s", 3, "output.drain_timeout covers every output"),
        (A + "secret_key = a.key", 3, "output.a.secret_key needs output.a.allowed_keys"),
        (A + "secret_key = absent.key\nallowed_keys = a.txt", 3, "absent.key"),
        (A + "queue = 1\n[output.A]\nqueue = 2", 5, "output.a.queue is repeated"),
        (A + "[output.b]\nbind = ipc://b\nconnect = ipc://a", 5, "[output.b] cannot share ipc://"),
        ("[output.a]\nbind = tcp://127.0.0.1:5556", 2, "5556 with [output] (default)"),
        ("[output]\nfile = %d.raw\n[output.a]\nfile = %d.raw", 4, "%d.raw with [output]"),
        ("[ouptut.a]\nwhen_full = drop", 2, "did you mean output.a.when_full"),
        ("[output a]\nbind = ipc://a", 2, "did you mean [output.a]"),
        ("[engine.a]\nstreams = 2", 2, "did you mean engine.streams"),
        ("[input]\nsocket = router\n[output]\nfile = a.raw", 4, "does not go with input.socket"),
        ("".join(f"[output.o{i}]\nfile = {i}\n" for i in range(16)), 32, "over 16 outputs"),
        *((f"[output.a]\n{key}\nfile = a", 2, "not go with output.a.file") for key in SOCKET_KEYS),
    ],
)
def test_a_bad_output_is_named_with_its_line(folder, text, line, cause):
    result = check(folder, text)
    assert result.returncode == 2
    assert f"a.conf:{line}: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("[input]\nsocket = router\n" + A + "from = input", []),
        ("[output]\nbind = tcp://127.0.0.1:*\n[output.a]\nbind = tcp://127.0.0.1:*", []),
        ("[output]\nfile = a.raw\n[output.a]\nbind = tcp://127.0.0.1:5556", []),
        (A, ["output.a.bind=", "output.a.file=a.npy"]),
        (A + "[output.b]\nbind = ipc://a", ["output.a.enabled=false"]),
    ],
)
def test_outputs_that_go_together(folder, text, overrides):
    result = check(folder, text, *overrides)
    assert result.returncode == 0, result.stderr


def test_an_error_in_set_names_the_output(folder):
    result = check(folder, "", "output.a.bnd=ipc://a")
    assert (
        "--set output.a.bnd: unknown key output.a.bnd; did you mean output.a.bind" in result.stderr
    )


def test_a_section_without_keys_is_no_output(folder):
    assert check(folder, "[output.old]\n# bind = ipc://a\n").returncode == 0
