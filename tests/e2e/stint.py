"""A stream that several daemons take in turn."""

from harness import wait_for


class Stint:
    """One daemon's share of a stream."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.producer, self.consumer = daemon.producer(), daemon.consumer()
        self.sent = 0

    def send(self, messages):
        for records in messages:
            self.producer.send(records.tobytes())
        self.sent += len(messages)
        self.daemon.wait_for_metric("messages_in_total", self.sent)
        return self

    def collect(self):
        """The results, until the daemon has exited."""
        results = []

        def ended():
            exited = self.daemon.process.poll() is not None
            while self.consumer.poll(20):
                results.append(self.consumer.recv())
            return exited

        wait_for(ended, "the daemon to exit")
        return results

    def end(self, status=0):
        wait_for(lambda: self.daemon.status()["queues"]["held_messages"] == 0, "the results")
        self.dropped = self.daemon.status()["totals"]["records_dropped"]
        self.producer.close()
        self.daemon.terminate()
        results = self.collect()
        assert self.daemon.wait() == status, self.daemon.log
        return results
