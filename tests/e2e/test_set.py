"""structpipe set, and the same from both clients."""

import threading

import numpy as np
import pytest

import structpipe
from c_fixtures import ROUTER, c_program

SOURCE = """
#include <stdbool.h>
typedef float pair[2];
struct params { float gain, pose[2][4]; struct { bool on; } box; char label[8]; };
void defaults(struct params *p) { p->gain = 1; }
void transform(const float *in, pair *out, const struct params *p)
{
    (*out)[0] = *in * p->gain;
    (*out)[1] = p->pose[1][3] + 100 * p->box.on;
}
"""
ONES = np.ones(1, "f4")


@pytest.fixture
def source(transform_file):
    return transform_file(SOURCE)


def result(daemon):
    return np.frombuffer(daemon.roundtrip(ONES.tobytes()), "f4").tolist()


def test_values_add_up_and_last_until_a_reload(serve, source, folder):
    daemon = serve(source, "params.gain=2")
    (folder / "transform.c").rename(folder / "away.c")
    assert daemon.command("set", "gain=5", "pose[1][3] = 1.5").returncode == 0
    assert result(daemon) == [5, 1.5]
    assert daemon.command("set", "box.on=true", "label=a b").returncode == 0
    assert result(daemon) == [5, 101.5]
    assert daemon.status()["params"] == {
        "gain": "5",
        "pose": "[[0 0 0 0] [0 0 0 1.5]]",
        "box": "{on=true}",
        "label": '"a b"',
    }
    assert "parameter   gain = 5\n" in daemon.command("status").stdout
    assert daemon.command("reload").returncode == 2
    assert result(daemon) == [5, 101.5]
    (folder / "away.c").rename(folder / "transform.c")
    assert daemon.command("reload").returncode == 0
    assert result(daemon) == [2, 0]


def test_a_bad_set_changes_nothing(start, source):
    daemon = start(source)
    for bad, cause in {
        "gian=1": "did you mean gain?",
        "pose[2][0]=1": "from [0] to [1]",
        "pose=1,2": "takes 8 values, not 2",
        "gain=1e99": "params.gain",
        "pose=@table.npy": "takes a reload",
        "gain": "expected NAME=VALUE",
        "label=" + "x" * 70_000: "65536 to set",
    }.items():
        refused = daemon.command("set", "pose[1][3]=7", bad)
        assert refused.returncode == 2
        assert cause in refused.stderr
    assert result(daemon) == [1, 0]


def test_a_transform_without_parameters(start):
    assert "has no Params" in start().command("set", "gain=1").stderr


def test_each_message_has_one_whole_set_under_load(serve, source):
    daemon = serve(source, "params.gain=0", "engine.batch_size=64KiB")
    control = daemon.wait_for_log(r"control: (\S+)")[1]
    last = 60

    def change():
        for value in range(1, last + 1):
            structpipe.set_params(control, {"pose[1][3]": value}, gain=value)

    producer, consumer = daemon.producer(), daemon.consumer()
    message = np.ones(50_000, "f4")
    for _ in range(4):
        producer.send(message)
    seen = []
    changer = threading.Thread(target=change)
    while not seen or seen[-1] < last:
        values = np.frombuffer(consumer.recv(), "f4")
        assert (values == values[0]).all()
        if not seen:
            changer.start()
        seen.append(values[0])
        producer.send(message)
    changer.join()
    assert seen == sorted(seen)
    assert seen[0] == 0


def test_the_python_client_sets_every_daemon(start, source):
    daemons = [start(ROUTER, source) for _ in range(2)]
    with structpipe.Client([daemon.inputs[0] for daemon in daemons]) as client:
        client.set_params(gain=np.float32(3), pose=np.arange(8).reshape(2, 4), box={"on": True})
        assert client.transform(ONES).tobytes() == np.float32([3, 107]).tobytes()
        assert client.transform(ONES, gain=4).tobytes() == np.float32([4, 107]).tobytes()
        with pytest.raises(structpipe.RejectedError, match="did you mean gain"):
            client.set_params(gian=1)
    assert [daemon.status()["params"]["gain"] for daemon in daemons] == ["3", "3"]
    with pytest.raises(structpipe.UnansweredError, match="no daemon answers"):
        structpipe.set_params("/nonexistent/control", gain=1)


def test_the_c_client(start, source, folder):
    daemon = start(ROUTER, source)
    control = daemon.wait_for_log(r"control: (\S+)")[1]
    printed = c_program(
        folder,
        f"""struct structpipe_client *client; struct structpipe_error error; float out[2];
        struct structpipe_client_options options = {{STRUCTPIPE_LIST("{daemon.inputs[0]}")}};
        if (structpipe_client_create(&client, &options, NULL) ||
            structpipe_client_set(client, STRUCTPIPE_LIST("gain=6"), NULL) ||
            structpipe_set("{control}", STRUCTPIPE_LIST("pose[1][3]=2"), NULL) ||
            !structpipe_set("{control}", STRUCTPIPE_LIST("gain=7", "no=1"), &error) ||
            structpipe_client_transform(client, &(float){{1}}, 1, out, NULL, NULL))
            return 1;
        printf("%g %g %s", out[0], out[1], error.message);
        structpipe_client_destroy(client);""",
    )
    assert printed.startswith('6 2 params.no: Params has no field "no"')
