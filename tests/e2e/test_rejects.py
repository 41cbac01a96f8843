"""The rejects directory."""

from harness import kinematics, particles
from traffic import rejected


def kept(directory):
    return [path.read_bytes() for path in sorted(directory.glob("rejected-*"))]


def reject_and_stop(daemon, payloads):
    producer = daemon.producer()
    for payload in payloads:
        producer.send_multipart([b"topic", payload])
    daemon.wait_for_metric("messages_in_total", len(payloads))
    producer.close()
    daemon.terminate()
    assert daemon.wait() == 0


def test_payloads_are_kept_whole_and_named_by_reason(start, folder):
    directory = folder / "rejects"
    payloads = [b"short", particles(20).tobytes()]
    reject_and_stop(start(f"rejects.directory={directory}", "input.max_message=1KiB"), payloads)
    assert kept(directory) == payloads
    paths = sorted(directory.iterdir())
    assert [path.name.split("Z-")[1] for path in paths] == ["partial_record.bin", "too_large.bin"]
    assert all(path.stat().st_mode & 0o007 == 0 for path in [directory, *paths])
    assert start().roundtrip(paths[1].read_bytes()) == kinematics(particles(20))


def test_the_oldest_give_way_across_restarts_and_other_files_stay(start, folder):
    directory = folder / "rejects"
    directory.mkdir()
    (directory / "notes.txt").write_bytes(bytes(100_000))
    settings = (f"rejects.directory={directory}", "rejects.max_size=32KiB")
    payloads = [bytes([number]) * 10_001 for number in range(8)]
    reject_and_stop(start(*settings), payloads[:7])
    assert kept(directory) == payloads[4:7]
    reject_and_stop(start(*settings), payloads[7:])
    assert kept(directory) == payloads[5:]
    assert (directory / "notes.txt").stat().st_size == 100_000


def test_a_payload_over_the_bound_evicts_nothing(start, folder):
    daemon = start(f"rejects.directory={folder}/rejects", "rejects.max_size=8KiB")
    reject_and_stop(daemon, [b"small", bytes(10_001)])
    assert kept(folder / "rejects") == [b"small"]
    assert "over rejects.max_size" in daemon.log


def test_the_stream_outlives_the_directory(start, folder):
    daemon = start(f"rejects.directory={folder}/rejects")
    (folder / "rejects").rmdir()
    daemon.producer().send(b"short")
    daemon.wait_for_log("a rejected payload is not kept")
    assert daemon.roundtrip(particles(3).tobytes()) == kinematics(particles(3))
    assert daemon.metrics()[rejected("partial_record")] == 1


def test_a_directory_that_cannot_be_made_stops_the_start(start, folder):
    (folder / "file").touch()
    daemon = start(f"rejects.directory={folder}/file/rejects", ready=False)
    assert daemon.wait() != 0
    assert "rejects.directory" in daemon.log
