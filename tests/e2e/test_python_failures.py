"""The client when daemons are absent, hang or die, and when its caller is interrupted."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

import namespaces
from harness import PATIENCE, kinematics, particles, wait_for
from python_fixtures import ROUTER, kill, pause, points, regions, resume, wait_until_all_serve
from structpipe import Client, Error, UnansweredError, shared_array


@pytest.fixture(params=["sockets", "shared"])
def zeros(request):
    return shared_array if request.param == "shared" else np.zeros


def records_in(daemon):
    return daemon.metrics()["records_in_total"]


def test_a_time_out_gives_each_daemons_state(start, folder):
    absent, wrong = f"ipc://{folder}/absent", start().inputs[0]
    with Client([absent, wrong], timeout=1) as client, pytest.raises(TimeoutError) as caught:
        client.transform(particles(1))
    assert f"no answer for 1 s from {absent}: it cannot be reached; {wrong}: " in str(caught.value)
    assert "check its socket type" in str(caught.value)


def test_late_replies_are_not_taken_for_the_next_calls(start):
    daemon = start(ROUTER)
    old, new = particles(50_000, 1), particles(50_000, 2)
    with Client(daemon.inputs, timeout=2) as client:
        client.describe()
        pause(daemon)
        with pytest.raises(UnansweredError, match="connected but silent"):
            client.transform(old)
        resume(daemon)
        assert client.transform(new).tobytes() == kinematics(new)


def test_a_hung_daemons_work_goes_to_another(start):
    daemons = [start(ROUTER), start(ROUTER)]
    records = particles(200_000)
    with Client([daemon.inputs[0] for daemon in daemons], resend_after=0.2) as client:
        wait_until_all_serve(client, records, lambda: map(records_in, daemons))
        for hung in daemons:
            pause(hung)
            assert client.transform(records).tobytes() == kinematics(records)
            resume(hung)


def test_a_slow_daemon_is_not_sent_the_same_work_again(start):
    daemon = start(ROUTER)
    records = particles(50_000)
    with Client(daemon.inputs, resend_after=0.05) as client:
        client.describe()
        pause(daemon)
        threading.Timer(0.5, resume, [daemon]).start()
        assert client.transform(records).tobytes() == kinematics(records)
    daemon.settled(len(records))


def test_resends_run_out(start, folder, transform_file):
    source = "void transform(const int *in, int *out) { for (volatile int i = 1; i;) {} }"
    settings = ROUTER, transform_file(source), f"input.bind=ipc://{folder}/in"
    with ThreadPoolExecutor() as pool, Client(f"ipc://{folder}/in", resends=2) as client:
        call = pool.submit(client.transform, [1])
        for _ in range(3):
            daemon = start(*settings)
            daemon.wait_for_metric("records_in_total", 1)
            kill(daemon)
        with pytest.raises(UnansweredError, match="records 0 to 0 are unanswered after 2 resends"):
            call.result(PATIENCE)


def test_closing_ends_a_call_in_another_thread(folder):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as mute, ThreadPoolExecutor() as pool:
        mute.bind(f"ipc://{folder}/mute")
        with Client(f"ipc://{folder}/mute", timeout=10 * PATIENCE) as client:
            call = pool.submit(client.describe)
            assert mute.poll(PATIENCE * 1000), "the call never asked"
        with pytest.raises(Error, match="closed while a call was waiting"):
            call.result(PATIENCE)


def test_interrupts_at_any_moment(start, zeros):
    daemon = start(ROUTER, "transform.name=gather", "input.max_message=64KiB")
    cloud, out = zeros((100_000, 3), np.float32), zeros((100_000, 1), np.float32)
    cloud[...] = points(len(cloud))

    def call_until_interrupted(seconds):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            client.transform(cloud, out=out, component=0)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with Client(daemon.inputs) as client:
            for seconds in np.geomspace(1e-6, 2e-2, 100):
                with pytest.raises(KeyboardInterrupt):
                    call_until_interrupted(seconds)
                assert np.array_equal(client.transform(cloud, out=out, component=1), cloud[:, 1:2])
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_twenty_kills_lose_and_repeat_nothing(serve, folder, zeros):
    """With a filter, so that a piece which came twice or never would shift all that follows."""
    endpoint = f"ipc://{folder}/in"
    settings = ROUTER, "transform.name=clip", f"input.bind={endpoint}", "input.max_message=64KiB"
    cloud, out = zeros((1_000_000, 3), np.float32), zeros((1_000_000, 3), np.float32)
    cloud[...] = points(len(cloud))
    expected = [cloud[cloud[:, axis] >= 0] for axis in range(3)]
    stop = threading.Event()

    def load():
        calls = 0
        while not stop.is_set():
            axis = calls % 3
            results = client.transform(cloud, out=out, min=np.eye(3)[axis] - 1)
            assert np.array_equal(results, expected[axis])
            calls += 1
        return calls

    # Silence would not bring a resend in time, so this also shows that a disconnect does.
    options = {"timeout": PATIENCE, "resend_after": 2 * PATIENCE}
    with ThreadPoolExecutor() as pool, Client(endpoint, **options) as client:
        calls = pool.submit(load)
        try:
            for _ in range(20):
                daemon = serve(*settings)
                wait_for(lambda d=daemon: calls.done() or records_in(d) > 300_000, "load")
                assert not calls.done(), calls.exception()
                assert bool(regions(daemon.process.pid)) == (zeros is shared_array)
                kill(daemon)
        finally:
            stop.set()
        serve(*settings)
        assert calls.result(PATIENCE) > 0


def test_three_hosts_of_which_one_dies_and_one_is_cut_off(serve):
    records = particles(400_000)
    expected = kinematics(records)
    with namespaces.network(3) as net, ThreadPoolExecutor() as pool:
        daemons = []
        for host in net.hosts:
            with host.enter():
                daemons.append(serve(ROUTER, f"input.bind=tcp://{host.address}:5555"))

        def count(index):
            with net.hosts[index].enter():
                return records_in(daemons[index])

        with net.hub.enter():
            client = Client([daemon.inputs[0] for daemon in daemons], resend_after=0.5)
        with client:
            wait_until_all_serve(client, records, lambda: map(count, range(3)))
            # Stopped, the first is sure to die with work in its hands.
            pause(daemons[0])
            net.hosts[1].cut_off()
            before = count(2)
            call = pool.submit(client.transform, records)
            wait_for(lambda: count(2) > before, "the call to be under way")
            kill(daemons[0])
            assert call.result(PATIENCE).tobytes() == expected
            assert count(2) - before >= len(records)
            assert client.transform(records).tobytes() == expected
