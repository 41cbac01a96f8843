"""Arrays in shared memory."""

import os

import numpy as np
import pytest

from harness import PARTICLE, kinematics, particles, wait_for
from python_fixtures import ROUTER, kill, pause, points, regions, resume
from structpipe import Client, UnansweredError, _link, shared_array


def share(array):
    shared = shared_array(array.shape, array.dtype)
    shared[...] = array
    return shared


@pytest.fixture
def requests(monkeypatch):
    """For each request that is sent: its payload's size, and whether results go by reference."""
    seen = []
    send = _link.Link.send

    def spy(self, request, frames, payload):
        seen.append((len(payload), request.target is not None))
        send(self, request, frames, payload)

    monkeypatch.setattr(_link.Link, "send", spy)
    return seen


@pytest.mark.parametrize("position", ["last", "0"])
def test_slices_go_by_reference(serve, requests, position):
    records = share(particles(500_000))
    out = shared_array((len(records), 3), np.float64)
    with Client(serve(ROUTER, f"input.payload_frame={position}").inputs) as client:
        results = client.transform(records[7:-2], out=out[3:])
        assert set(requests) == {(0, True)}
        assert results.tobytes() == out[3:-6].tobytes() == kinematics(records[7:-2])
        assert not out[:3].any()
        assert not out[-6:].any()

        requests.clear()
        assert client.transform(records[5:]).tobytes() == kinematics(records[5:])
        assert set(requests) == {(0, False)}
        assert client.transform(records[::3], out=out).tobytes() == kinematics(records[::3])


def test_a_filter_within_one_region(serve):
    cloud = points(300_001)
    both = shared_array((2, *cloud.shape), np.float32)
    both[0] = cloud
    with Client(serve(ROUTER, "transform.name=clip", "input.max_message=256KiB").inputs) as client:
        results = client.transform(both[0], out=both[1], min=(-1, -0.5, -1))
    assert np.shares_memory(results, both[1])
    assert np.array_equal(results, cloud[cloud[:, 1] >= -0.5])


@pytest.mark.parametrize("shared_out", [True, False])
def test_references_stay_within_a_small_client_buffer(start, shared_out):
    limits = "input.max_message=4KiB", "input.client_buffer=16KiB"
    daemon = start(ROUTER, "transform.name=clip", *limits)
    cloud = share(points(100_000))
    out = shared_array(cloud.shape, np.float32) if shared_out else None
    with Client(daemon.inputs, resends=0) as client:
        results = client.transform(cloud, out=out, min=(-1, -1, 0))
    assert results.tobytes() == cloud[cloud[:, 2] >= 0].tobytes()
    assert daemon.settled(len(cloud))["dropped"] == 0


def test_memory_goes_with_the_last_view(serve):
    daemon = serve(ROUTER)
    with Client(daemon.inputs) as client:
        records = share(particles(1000))
        client.transform(records)
        (inode,) = regions(daemon.process.pid)
        view = records["id"][10:]
        del records
        assert inode in regions(os.getpid())
        assert view[0] == 10
        del view
        wait_for(lambda: inode not in regions(os.getpid()), "the array to be freed")
        wait_for(lambda: not regions(daemon.process.pid), "the daemon to let go")

        kept = share(particles(10))
        client.transform(kept)
    wait_for(lambda: not regions(daemon.process.pid), "the close to detach")


def test_more_arrays_than_the_daemons_limit(start, requests, caplog):
    with Client(start(ROUTER, "shared_memory.max_regions=2").inputs) as client:
        for seed in range(10):
            records = share(particles(100, seed))
            assert client.transform(records).tobytes() == kinematics(records)
        assert set(requests) == {(0, False)}

        held = [share(particles(100, seed)) for seed in range(3)]
        for records in held:
            assert client.transform(records).tobytes() == kinematics(records)
    assert requests[-1] == (8000, False)
    assert "shared_memory.max_regions" in caplog.text


@pytest.mark.parametrize("at_its_path", ["nothing", "another daemon"])
def test_a_daemon_elsewhere_gets_the_bytes(start, folder, requests, at_its_path):
    daemon = start(ROUTER)
    (folder / "0/control").unlink()
    if at_its_path == "another daemon":
        start(ROUTER)
        (folder / "0/control").symlink_to(folder / "1/control")
    records, out = share(particles(100)), shared_array((100, 3), np.float64)
    with Client(daemon.inputs) as client:
        assert client.transform(records, out=out).tobytes() == kinematics(records)
    assert requests == [(8000, False)]


def test_a_token_that_the_daemon_does_not_know_is_replaced(start, requests):
    records = share(particles(100))
    with Client(start(ROUTER).inputs) as client:
        client.transform(records)
        (link,) = client._links
        tokens = link._control._tokens
        tokens.update(dict.fromkeys(tokens, os.urandom(16)))
        assert client.transform(records).tobytes() == kinematics(records)
    assert requests == [(0, False)] * 3


@pytest.mark.parametrize("ending", [resume, kill])
def test_a_hung_daemon_cannot_spoil_a_later_call(start, folder, requests, ending):
    first = start(ROUTER, "transform.name=gather")
    spare = f"ipc://{folder}/spare"
    cloud, out = share(points(1000)), shared_array((1000, 1), np.float32)
    with Client([first.inputs[0], spare], timeout=2, resend_after=0.1) as client:
        client.transform(cloud, out=out)
        pause(first)
        with pytest.raises(UnansweredError, match="may still write"):
            client.transform(cloud, out=out, component=1)
        start(ROUTER, "transform.name=gather", f"input.bind={spare}")
        with pytest.raises(UnansweredError, match="may still write"):
            client.transform(cloud, out=out, component=2)
        assert len(requests) == 2
        ending(first)
        assert np.array_equal(client.transform(cloud, out=out, component=2), cloud[:, 2:])


def test_shared_array_is_like_zeros():
    assert shared_array(0, PARTICLE).shape == (0,)
    assert np.array_equal(shared_array((2, 5), ("f4", (3,))), np.zeros((2, 5, 3)))
    for shape, dtype in [(3, object), (-1, "f4")]:
        with pytest.raises(ValueError, match=r"objects|negative"):
            shared_array(shape, dtype)
