"""SIGTERM delivers everything, or the exit status and the log say that it did not."""

import signal
import subprocess

import pytest
import zmq

import zmtp
from traffic import (
    CLIP,
    FLOOD,
    LARGE,
    SMALL_QUEUES,
    STALLED,
    TRANSPORTS,
    Traffic,
    assert_asleep,
    every_kind,
    every_transport,
    final_counts,
)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_idle_daemon_exits_0(serve, number):
    daemon = serve()
    daemon.process.send_signal(number)
    assert daemon.wait() == 0
    assert final_counts(daemon) == (0, 0, 0, 0)


@every_kind
@every_transport
def test_a_slow_consumer_gets_even_what_was_still_with_the_producer(serve, kind, transport):
    tight = (*SMALL_QUEUES, "engine.buffer=256KiB", "input.queue=2")
    daemon = serve(CLIP, f"output.socket={kind}", *tight, *TRANSPORTS[transport])
    traffic = Traffic(daemon, LARGE)
    consumer = traffic.consumer(**STALLED)
    traffic.send(FLOOD)
    daemon.wait_for_metric("output_waiting", 1)
    assert daemon.metrics()["records_in_total"] < FLOOD * LARGE
    daemon.terminate()
    assert traffic.receive_until_exit(consumer, pause=0.002) == list(range(FLOOD))
    assert daemon.wait() == 0, daemon.log


@every_kind
@every_transport
def test_it_does_not_exit_while_the_tail_is_in_the_kernel(start, kind, transport):
    daemon = start(CLIP, f"output.socket={kind}", *TRANSPORTS[transport])
    traffic = Traffic(daemon, 64)
    consumer = traffic.consumer(rcvhwm=1)
    traffic.send(50)
    traffic.settled()
    traffic.producer.close()
    daemon.terminate()
    assert traffic.receive_until_exit(consumer, pause=0.005) == list(range(50))
    assert daemon.wait() == 0, daemon.log


@every_kind
def test_a_consumer_may_come_during_the_drain(start, kind):
    daemon = start(CLIP, f"output.socket={kind}")
    traffic = Traffic(daemon)
    traffic.send(20)
    traffic.wait_until_read()
    daemon.terminate()
    daemon.wait_for_log("draining")
    assert daemon.status()["state"] == "draining"
    assert "stopping" in daemon.command("reload").stderr
    assert traffic.receive_until_exit(daemon.consumer()) == list(range(20))
    assert daemon.wait() == 0


def test_records_held_for_max_delay_leave_at_once(start):
    daemon = start(CLIP, "engine.max_delay=60s", "output.socket=push")
    traffic = Traffic(daemon)
    traffic.send(3)
    traffic.wait_until_read()
    daemon.terminate()
    assert traffic.receive_until_exit(daemon.consumer()) == [0, 1, 2]
    assert daemon.wait() == 0


@every_kind
def test_without_a_consumer_it_exits_1_and_says_how_much(start, kind):
    daemon = start(CLIP, f"output.socket={kind}", "output.drain_timeout=500ms")
    traffic = Traffic(daemon)
    traffic.send(20)
    daemon.wait_for_metric("records_filtered_total", 40)
    daemon.terminate()
    assert daemon.wait() == 1
    assert f"{20 * traffic.kept} records are undelivered" in daemon.log


@every_transport
@pytest.mark.parametrize(("size", "count"), [(LARGE, FLOOD), (64, 50)], ids=["queued", "kernel"])
@pytest.mark.parametrize("leaves", [False, True], ids=["stalls", "leaves"])
def test_a_consumer_that_never_reads_means_exit_1(start, transport, size, count, leaves):
    timeout = "30s" if leaves else "500ms"
    daemon = start(CLIP, f"output.drain_timeout={timeout}", *TRANSPORTS[transport])
    traffic = Traffic(daemon, size)
    consumer = traffic.consumer(**STALLED)
    traffic.send(count)
    traffic.settled()
    traffic.producer.close()
    daemon.terminate()
    if leaves:
        daemon.wait_for_log("draining")
        assert_asleep(daemon)
        consumer.close()
    assert daemon.wait() == 1
    assert "undelivered" in daemon.log


def test_an_input_that_never_goes_quiet_means_exit_1(start):
    daemon = start(CLIP, "output.drain_timeout=500ms", "engine.buffer=1KiB")
    traffic = Traffic(daemon)
    traffic.send(100)
    daemon.wait_for_metric("output_waiting", 1)
    daemon.terminate()
    assert daemon.wait() == 1
    assert "the input did not go quiet" in daemon.log


@every_transport
@pytest.mark.parametrize("rest", ["comes", "is cut off", "never comes"])
def test_a_message_that_has_begun_to_arrive_is_waited_for(start, transport, rest):
    timeout = "500ms" if rest == "never comes" else "30s"
    daemon = start(CLIP, f"output.drain_timeout={timeout}", *TRANSPORTS[transport])
    traffic = Traffic(daemon, LARGE)
    consumer = traffic.consumer()
    message = zmtp.frame(traffic.points(7).tobytes())
    with zmtp.connect(daemon.inputs[0], b"PUSH") as producer:
        producer.sendall(message[:40_000])
        zmtp.wait_until_taken(producer)
        daemon.terminate()
        if rest == "never comes":
            daemon.wait_for_log("the input did not go quiet")
        else:
            with pytest.raises(subprocess.TimeoutExpired):
                daemon.process.wait(0.5)
        if rest == "comes":
            producer.sendall(message[40_000:])
    received = traffic.receive_until_exit(consumer)
    assert (received, daemon.wait()) == (([7], 0) if rest == "comes" else ([], 1))
    assert ("producers were cut off" in daemon.log) == (rest == "is cut off")


@every_transport
def test_a_consumer_that_leaves_in_the_middle_of_a_result_means_exit_1(start, transport):
    daemon = start(CLIP, "output.socket=push", *TRANSPORTS[transport])
    traffic = Traffic(daemon)
    traffic.send()
    traffic.wait_until_read()
    daemon.terminate()
    daemon.wait_for_log("draining")
    with zmtp.connect(daemon.outputs[0][1], b"PULL") as consumer:
        assert zmtp.read(consumer, 1)
    assert daemon.wait() == 1
    assert "1 consumers left during the drain with results undelivered" in daemon.log


def test_a_second_signal_gives_up(start):
    daemon = start(CLIP, "output.drain_timeout=1h")
    traffic = Traffic(daemon)
    traffic.send()
    daemon.wait_for_metric("output_waiting", 1)
    daemon.terminate()
    daemon.wait_for_log("draining")
    daemon.terminate()
    assert daemon.wait() == 1
    assert f"{traffic.kept} records are undelivered" in daemon.log


def test_an_output_that_connects_is_drained_too(start, folder):
    daemon = start(CLIP, "output.socket=push", f"output.connect=ipc://{folder}/sink")
    traffic = Traffic(daemon, LARGE)
    traffic.send(50)
    traffic.wait_until_read()
    daemon.terminate()
    sink = daemon.socket(zmq.PULL, rcvhwm=1)
    sink.bind(f"ipc://{folder}/sink")
    assert traffic.receive_until_exit(sink, pause=0.002) == list(range(50))
    assert daemon.wait() == 0


@every_transport
def test_a_router_answers_what_it_was_sent(start, transport):
    daemon = start(CLIP, "input.socket=router", *TRANSPORTS[transport][:1])
    traffic = Traffic(daemon, LARGE, **STALLED)
    traffic.send(100)
    traffic.wait_until_read()
    daemon.terminate()
    assert traffic.receive_until_exit(traffic.producer, pause=0.002) == list(range(100))
    assert daemon.wait() == 0, daemon.log
