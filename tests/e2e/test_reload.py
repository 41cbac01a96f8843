"""A reload switches between two messages, or changes nothing."""

import signal
import subprocess

import numpy as np
import pytest

from harness import BINARY, run

SOURCE = """
#include "records.h"

struct params { int64_t gain, table[4]; };

void transform(const struct in *in, struct out *out, const struct params *p)
{
    out->value = in->value * p->gain + p->table[in->value & 3] + OFFSET;
}
"""
HEADER = """
#include <stdint.h>
#define OFFSET 0
struct in { int64_t value; };
struct out { int64_t value; };
"""
CONFIG = """
[transform]
file = transform.c
[params]
gain = 1
table = @table.npy
"""
VALUES = np.arange(1, 4097, dtype="<i8")
RELOADS = 'reloads_total{result="ok"}'


@pytest.fixture
def config(folder):
    (folder / "transform.c").write_text(SOURCE)
    (folder / "records.h").write_text(HEADER)
    np.save(folder / "table.npy", np.zeros(4, "<i8"))
    (folder / "settings.conf").write_text(CONFIG)
    return folder / "settings.conf"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def answer(daemon):
    return np.frombuffer(daemon.roundtrip(VALUES.tobytes()), "<i8")


def reload(daemon):
    result = daemon.command("reload")
    assert (result.returncode, result.stdout) == (0, "reloaded\n"), result.stderr


def gain_of(payload):
    """Fails unless all of the message had the same one."""
    values = np.frombuffer(payload, "<i8")
    assert np.array_equal(values, VALUES * values[0])
    return int(values[0])


def test_parameters_tables_headers_and_code(serve, config, folder):
    daemon = serve(config=config)
    assert np.array_equal(answer(daemon), VALUES)

    edit(config, "gain = 1", "gain = 3")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_metric(RELOADS, 1)
    assert np.array_equal(answer(daemon), 3 * VALUES)

    table = np.array([10, 20, 30, 40], "<i8")
    np.save(folder / "table.npy", table)
    reload(daemon)
    assert np.array_equal(answer(daemon), 3 * VALUES + table[VALUES % 4])

    edit(folder / "records.h", "OFFSET 0", "OFFSET 7")
    reload(daemon)
    assert np.array_equal(answer(daemon), 3 * VALUES + table[VALUES % 4] + 7)

    edit(folder / "transform.c", "+ OFFSET", "- OFFSET")
    reload(daemon)
    assert np.array_equal(answer(daemon), 3 * VALUES + table[VALUES % 4] - 7)
    assert daemon.metrics()[RELOADS] == 4


def test_under_load_no_message_is_lost_or_mixes_two_versions(serve, config):
    daemon = serve("engine.batch_size=10KiB", config=config)
    producer, consumer = daemon.producer(), daemon.consumer()
    gains = []
    for _ in range(32):
        producer.send(VALUES.tobytes())
    for gain in range(2, 6):
        edit(config, f"gain = {gain - 1}", f"gain = {gain}")
        daemon.process.send_signal(signal.SIGHUP)
        while gains[-1:] != [gain]:
            producer.send(VALUES.tobytes())
            gains.append(gain_of(consumer.recv()))
            assert "refused" not in daemon.log
    gains += [gain_of(consumer.recv()) for _ in range(32)]
    assert gains == sorted(gains)
    assert daemon.settled(len(gains) * len(VALUES))["dropped"] == 0


def test_under_back_pressure_what_was_read_keeps_its_version(serve, config):
    daemon = serve("engine.buffer=256KiB", config=config)
    producer = daemon.producer()
    for _ in range(40):
        producer.send(VALUES.tobytes())
    daemon.wait_for_log("waiting for a consumer")
    daemon.wait_for_metric("held_bytes", 256 * 1024)
    read = int(daemon.metrics()["messages_in_total"])
    assert read < 40
    edit(config, "gain = 1", "gain = 2")
    reload(daemon)
    consumer = daemon.consumer()
    assert [gain_of(consumer.recv()) for _ in range(40)] == [1] * read + [2] * (40 - read)


def test_commands_at_the_same_time_all_get_an_answer(start, config):
    daemon = start(config=config)
    edit(config, "gain = 1", "gain = 2")
    command = [BINARY, "reload", *daemon.arguments]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert np.array_equal(answer(daemon), 2 * VALUES)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("transform.c", "+ OFFSET", "+ missing", "transform.c:8"),
        ("records.h", "out { int64_t", "out { int32_t", "the layouts differ"),
        ("records.h", "in { int64_t", "in { uint64_t", "the layouts differ"),
        ("settings.conf", "gain = 2", "gian = 2", "gian"),
        ("settings.conf", "@table.npy", "@absent.npy", "absent.npy"),
        ("settings.conf", "@table.npy", "@wrong.npy", "wrong.npy"),
        ("settings.conf", "[params]", "[input]\nqueue = 5\n[params]", "input.queue has changed"),
        ("settings.conf", "[params]", "[params", "settings.conf:4"),
    ],
)
def test_a_refused_reload_changes_nothing(start, config, folder, name, old, new, cause):
    np.save(folder / "wrong.npy", np.zeros(5, "<i8"))
    daemon = start(config=config)
    edit(config, "gain = 1", "gain = 2")
    edit(folder / name, old, new)
    result = run("reload", f"--set=control.socket={folder}/0/control")
    assert result.returncode == 2
    assert cause in result.stderr
    assert cause in daemon.log.split("error: reload refused")[1]
    assert np.array_equal(answer(daemon), VALUES)
    assert daemon.metrics()['reloads_total{result="refused"}'] == 1

    edit(folder / name, new, old)
    reload(daemon)
    assert np.array_equal(answer(daemon), 2 * VALUES)


@pytest.mark.parametrize("override", ["params.gain=5", "transform.math=fast", "input.queue=5"])
def test_a_set_option_that_the_daemon_lacks_is_refused(start, config, override):
    daemon = start("params.gain=3", config=config)
    result = daemon.command("reload", f"--set={override}")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"--set {override} would change nothing" in result.stderr
    assert daemon.metrics()[RELOADS] == 0
    assert daemon.command("reload", "--set=log.level=error").stdout == "reloaded\n"
    assert np.array_equal(answer(daemon), 3 * VALUES)


def test_sigterm_during_a_reload(serve, config, folder):
    daemon = serve(config=config)
    edit(folder / "records.h", "OFFSET 0", "OFFSET 1")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.terminate()
    assert daemon.wait() == 0
