"""Client.transform: what it converts, what it refuses, and how it cuts up a call."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import PARTICLE, PATIENCE, kinematics, particles, wait_for
from python_fixtures import POINT, ROUTER, points
from structpipe import Client, Error, LayoutError, RejectedError, _convert

ECHO = """
struct place  { int16_t cell; double at[2]; };
struct record { uint8_t kind; struct place path[2]; float weight; char name[4]; int32_t id; };
void transform(const struct record *in, struct record *out) { *out = *in; }
"""
PLACE = [("at", ">f4", (2,)), ("cell", "i1")]
LOOSE = {"id": "i8", "name": "S9", "path": (PLACE, (2,)), "weight": ">f4", "kind": "?"}

SHOW_PARAMS = """
enum mode { MODE_SLOW, MODE_FAST = 7 };
struct corner { int16_t x, y; };
struct params {
    float gain, matrix[2][2];
    enum mode mode;
    struct corner corner[2];
    char label[6];
    uint8_t out;
    bool on;
    int low : 3, high : 9;
};
void transform(const uint8_t *in, struct params *out, const struct params *p) { *out = *p; }
"""


def loose(**changes):
    fields = {**LOOSE, "extra": "f8", **changes}
    return np.zeros(3, [(name, kind) for name, kind in fields.items() if kind is not None])


@pytest.mark.parametrize("count", [0, 1, 17, 200_003])
def test_results_match_numpy(serve, count):
    records = particles(count)
    with Client(serve(ROUTER).inputs) as client:
        assert client.describe().input == PARTICLE
        results = client.transform(records)
    assert results["position"].shape == (count, 3)
    assert results.tobytes() == kinematics(records)


@pytest.mark.parametrize(
    "settings",
    [
        ["input.max_message=1000"],
        ["input.client_buffer=8KiB"],
        ["input.payload_frame=0"],
        ["input.payload_frame=2", "input.params_frame=0"],
        ["input.payload_frame=0", "input.params_frame=1"],
        ["input.params_frame=3"],
    ],
    ids=" ".join,
)
def test_the_daemons_limits_and_positions_are_followed(serve, settings):
    daemon = serve(ROUTER, "transform.name=clip", *settings)
    cloud = points(20_000)
    with Client(daemon.inputs, resend_after=PATIENCE) as client:
        results = client.transform(cloud, min=(0, -1, -1))
    assert results.tobytes() == cloud[cloud[:, 0] >= 0].tobytes()
    assert daemon.settled(len(cloud))["dropped"] == 0


def test_a_filter_fills_the_start_of_out(serve):
    cloud = points(400_000)
    out = np.zeros((len(cloud) + 5, 3), np.float32)
    with Client(serve(ROUTER, "transform.name=clip").inputs) as client:
        results = client.transform(cloud, out=out, max=(0.5, 1, 1))
        assert len(client.transform(cloud, min=(2, 2, 2))) == 0
    assert results.base is out
    assert np.array_equal(results, cloud[cloud[:, 0] <= 0.5])


def test_fields_are_matched_by_name(serve, transform_file):
    records = loose()
    records["id"] = -(2**31), 5, 2**31 - 1
    records["name"] = b"", b"ab", b"wxyz"
    records["weight"] = 0.1, np.inf, -3
    records["kind"] = True, False, True
    records["path"]["at"] = np.arange(12).reshape(3, 2, 2) / 7
    records["path"]["cell"] = np.arange(6).reshape(3, 2) - 3
    with Client(serve(ROUTER, transform_file(ECHO)).inputs) as client:
        results = client.transform(records[::-1])[::-1]
    assert results.dtype.itemsize == 72
    for name in ("id", "name", "weight", "kind"):
        assert np.array_equal(results[name], records[name])
    for name in ("at", "cell"):
        assert np.array_equal(results["path"][name], records["path"][name])


def test_refusals_name_the_field_and_send_nothing(start, transform_file):
    too_large, too_long, inexact = loose(), loose(), loose(weight="i4")
    too_large["id"][2] = 2**31
    too_long["name"][1] = b"north"
    inexact["weight"][0] = 2**24 + 1
    cases = [
        (loose(weight=None, wieght="f4"), "no field 'weight'.*did you mean 'wieght'"),
        (loose(path=([("cell", "i2")], (2,))), "no field 'path.at'"),
        (loose(weight="f8"), "'weight' is float64, and a cast to float32"),
        (loose(id="f4"), "'id' is float32"),
        (loose(weight="c8"), "'weight' is complex64"),
        (loose(weight=("f4", (2,))), r"'weight' has shape \(2,\)"),
        (loose(path=("f8", (2,))), "'path' is float64"),
        (too_large, "'id' is int64"),
        (too_long, "'name'"),
        (inexact, "'weight' is int32"),
        (np.zeros((3, 9)), "structured array with the fields kind, path"),
    ]
    daemon = start(ROUTER, transform_file(ECHO))
    with Client(daemon.inputs) as client:
        for records, message in cases:
            with pytest.raises(LayoutError, match=message):
                client.transform(records)
        assert len(client.transform(loose())) == 3
    daemon.settled(3)


def test_plain_arrays(start):
    cloud = points(12)
    with Client(start(ROUTER, "transform.name=affine").inputs) as client:
        for same in (cloud, np.asfortranarray(cloud), cloud.astype(">f4"), cloud.reshape(3, 4, 3)):
            assert client.transform(same).tobytes() == cloud.tobytes()
        frozen = np.frombuffer(cloud.tobytes(), POINT)
        assert client.transform(frozen).tobytes() == cloud.tobytes()
        assert client.transform([[1, 2, 3]]).tolist() == [(1, 2, 3)]
        with pytest.raises(LayoutError, match=r"shape \(3, 12\), but these records need \(N, 3\)"):
            client.transform(cloud.T)
        with pytest.raises(LayoutError, match="float64, and a cast to float32"):
            client.transform(cloud.astype(float))
        for out, message in [
            (cloud, "overlaps"),
            (np.zeros(11, POINT), "at least"),
            (np.zeros((12, 3)), "dtype float64"),
            (np.zeros(24, POINT)[::2], "contiguous"),
        ]:
            with pytest.raises(LayoutError, match=message):
                client.transform(cloud, out=out)


def test_matrices_and_bare_arrays(serve, transform_file):
    source = """
    struct image { float pixel[2][3]; };
    void transform(const struct image *in, float (*out)[2]) {
        (*out)[0] = in->pixel[0][2];
        (*out)[1] = in->pixel[1][0];
    }"""
    images = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    with Client(serve(ROUTER, transform_file(source)).inputs) as client:
        for same in (images, images.reshape(4, 6)):
            assert np.array_equal(client.transform(same), images.reshape(4, 6)[:, 2:4])


def test_one_member_of_a_union_is_enough(start, transform_file):
    source = """
    struct word { union { uint32_t raw; float level; }; };
    void transform(const struct word *in, uint32_t *out) { *out = in->raw; }"""
    with Client(start(ROUTER, transform_file(source)).inputs) as client:
        assert client.transform(np.ones(1, [("level", "f4")])).tolist() == [0x3F800000]
        both = np.zeros(1, client.describe().input)
        both["level"] = -2
        assert client.transform(both).tolist() == [0xC0000000]
        with pytest.raises(LayoutError, match="'raw' disagrees"):
            client.transform(np.ones(1, [("level", "f4"), ("raw", "u4")]))


def test_a_matching_array_is_not_copied():
    for records, dtype in [(particles(5)[1:], PARTICLE), (points(5), POINT)]:
        assert _convert.pack(records, dtype).ctypes.data == records.ctypes.data


def test_parameters_are_for_one_call_and_leave_the_rest(serve, transform_file):
    daemon = serve(ROUTER, transform_file(SHOW_PARAMS), "params.gain=3", "params.corner=1 2 3 4")
    one = np.zeros(1, np.uint8)
    with Client(daemon.inputs) as client:
        (seen,) = client.transform(
            one,
            matrix=np.eye(2) / 10,
            mode="MODE_FAST",
            corner=[{}, {"y": -9}],
            label="né",
            on=True,
            low=-1,
            high=2,
            params={"out": 255},
        )
        (after,) = client.transform(one, matrix=range(4))
    assert np.array_equal(seen["matrix"], np.eye(2, dtype=np.float32) * np.float32(0.1))
    assert seen["corner"].tolist() == [(1, 2), (3, -9)]
    assert (seen["gain"], seen["mode"], seen["out"], seen["on"]) == (3, 7, 255, True)
    assert (seen["label"].decode(), seen["low+high"]) == ("né", 0b10_111)
    assert (after["mode"], after["matrix"].tolist()) == (0, [[0, 1], [2, 3]])


def test_bad_parameters_are_named(start, transform_file):
    cases = [
        ({"gian": 1}, "unknown parameter 'gian'; did you mean 'gain'"),
        ({"corner": [{"z": 1}, {}]}, r"'corner\[0\].z'; there are: x, y"),
        ({"corner": [{}]}, "'corner' takes 2 items"),
        ({"mode": "MODE_FSAT"}, "did you mean 'MODE_FAST'"),
        ({"matrix": 1}, r"'matrix' must have shape \(2, 2\)"),
        ({"gain": 1e40}, "'gain'"),
        ({"gain": "1"}, "'gain'"),
        ({"gain": None}, "'gain'"),
        ({"out": 256}, "'out'"),
        ({"out": 1.5}, "'out'"),
        ({"on": 2}, "'on'"),
        ({"label": "too long"}, "'label'"),
        ({"low": 1}, "'high' shares a byte"),
        ({"low": 4, "high": 0}, "'low' takes an integer from -4 to 3"),
    ]
    with Client(start(ROUTER, transform_file(SHOW_PARAMS)).inputs) as client:
        for params, message in cases:
            with pytest.raises(LayoutError, match=message):
                client.transform(np.zeros(1, np.uint8), params=params)
    with Client(start(ROUTER).inputs) as client, pytest.raises(LayoutError, match="has none"):
        client.transform(particles(1), gain=1)


def test_a_rejection_is_final_and_the_next_call_works(start, transform_file):
    source = "void transform(const int *in, int *out) { assert(*in >= 0); *out = *in + 1; }"
    with Client(start(ROUTER, transform_file(source)).inputs) as client:
        with pytest.raises(RejectedError, match="rejected records 0 to 1: the transform"):
            client.transform([1, -1])
        assert client.transform([1, 2]).tolist() == [2, 3]


def test_daemons_that_differ_are_refused(start):
    def refused():
        try:
            client.describe()
        except LayoutError as error:
            return str(error)

    daemons = [start(ROUTER, f"transform.name={name}") for name in ("affine", "wave")]
    with Client([daemon.inputs[0] for daemon in daemons]) as client:
        assert "'wave', whose layouts differ" in wait_for(refused, "both daemons to answer")


def test_threads_share_a_client(start):
    arrays = [particles(30_000, seed) for seed in range(8)]
    with Client(start(ROUTER).inputs) as client, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(client.transform, arrays))
    assert [each.tobytes() for each in results] == [kinematics(each) for each in arrays]
    with pytest.raises(Error, match="closed"):
        client.describe()


def test_a_forgotten_client_cleans_up(start):
    endpoints = start(ROUTER).inputs
    before = set(threading.enumerate())
    assert len(Client(endpoints).transform(particles(3))) == 3
    wait_for(lambda: set(threading.enumerate()) <= before, "its thread to end")


@pytest.mark.parametrize("endpoints", ["localhost:5555", "udx://x", []])
def test_bad_endpoints(endpoints):
    with pytest.raises(ValueError, match=r"endpoint|tcp://HOST:PORT"):
        Client(endpoints)
