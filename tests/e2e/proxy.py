"""A tcp proxy on loopback that can be cut: it then holds what comes, until it is mended."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, ports):
        self.flowing, self.sockets = threading.Event(), []
        self.flowing.set()
        self.urls = []
        for port in ports:
            listener = socket.create_server(("127.0.0.1", 0))
            self.sockets.append(listener)
            self.urls.append(f"nats://127.0.0.1:{listener.getsockname()[1]}")
            threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()

    def _accept(self, listener, port):
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                threading.Thread(target=self._join, args=(near, port), daemon=True).start()

    def _join(self, near, port):
        with (
            near,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", port)) as far,
        ):
            back = threading.Thread(target=self._carry, args=(far, near), daemon=True)
            back.start()
            self._carry(near, far)
            back.join()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                self.flowing.wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def close(self):
        self.flowing.set()
        for listener in self.sockets:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
