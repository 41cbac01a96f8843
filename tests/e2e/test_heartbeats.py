"""Peers with ZeroMQ heartbeats, while the stream is backed up."""

import time

import pytest
import zmq

import zmtp
from harness import PATIENCE
from traffic import CLIP, TRANSPORTS, Traffic, assert_asleep, every_kind, every_transport

TIGHT = ("engine.buffer=1KiB", "input.queue=2")


def disconnections(daemon, socket):
    monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    daemon.sockets.append(monitor)
    return monitor


@every_transport
@pytest.mark.parametrize(("kind", "peer"), [("pull", b"PUSH"), ("sub", b"PUB")])
@pytest.mark.parametrize("between", [zmtp.PING, b""], ids=["pings", "bare"])
def test_a_producer_that_hangs_up_is_read_to_the_end(start, transport, kind, peer, between):
    daemon = start(CLIP, f"input.socket={kind}", *TIGHT, *TRANSPORTS[transport])
    traffic = Traffic(daemon)
    traffic.producer.close()
    messages = [zmtp.frame(traffic.points(number).tobytes()) for number in range(200)]
    producer = zmtp.connect(daemon.inputs[0], peer)
    producer.sendall(between.join(messages))
    daemon.wait_for_metric("output_waiting", 1)
    zmtp.reset(producer)
    assert_asleep(daemon)
    assert traffic.receive(daemon.consumer(), 200) == list(range(200))


@every_transport
def test_a_producer_outlasts_a_stall_with_either_remedy_that_the_log_names(start, transport):
    def stall(*settings, **options):
        daemon = start(CLIP, *TIGHT, *settings, *TRANSPORTS[transport])
        traffic = Traffic(daemon, heartbeat_ivl=50, **options)
        traffic.monitor = disconnections(daemon, traffic.producer)
        traffic.send(100)
        daemon.wait_for_metric("output_waiting", 1)
        return traffic

    remedied = [stall("input.heartbeat=20ms", heartbeat_timeout=1000), stall(heartbeat_timeout=0)]
    plain = stall(heartbeat_timeout=1500)
    assert plain.monitor.poll(PATIENCE * 1000)
    plain.daemon.consumer()
    plain.daemon.wait_for_log("set its ZMQ_HEARTBEAT_TIMEOUT to 0, or set input.heartbeat")
    for traffic in remedied:
        assert traffic.receive(traffic.daemon.consumer(), 100) == list(range(100))
        assert not traffic.monitor.poll(0)


@every_kind
@every_transport
def test_a_consumer_that_times_out_is_told_what_to_set(start, kind, transport):
    """So few results that only the kernel holds any."""
    daemon = start(CLIP, f"output.socket={kind}", *TRANSPORTS[transport])
    traffic = Traffic(daemon)
    traffic.send(200)
    traffic.wait_until_read()
    daemon.consumer(rcvhwm=1, heartbeat_ivl=50, heartbeat_timeout=200, reconnect_ivl=-1)
    daemon.wait_for_log("a consumer left .* set its ZMQ_HEARTBEAT_IVL to 0")


@every_transport
def test_heartbeats_do_not_hold_up_a_drain(start, transport):
    daemon = start("output.drain_timeout=10s", *TRANSPORTS[transport])
    with zmtp.connect(daemon.inputs[0], b"PUSH") as producer:
        daemon.terminate()

        def closed():
            try:
                producer.sendall(zmtp.PING)
                return not producer.recv(64)
            except ConnectionError:
                return True

        while not closed():
            time.sleep(0.03)
    assert daemon.wait() == 0, daemon.log
