"""The client of router daemons."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _params, _set, _sockets, _wire
from ._call import Call, Limits
from ._errors import LayoutError, UnansweredError
from ._layout import Description, Greeting
from ._links import Links
from ._worker import Task, Worker


class Client:
    """Sends arrays to daemons with `input.socket = router`, which must run the same transform.

    timeout is the seconds that a call may go without any result. Records are resent at once when
    their daemon disconnects, and to another daemon when it is silent for resend_after seconds, at
    most resends times. Threads may share a client; their calls take turns.
    """

    def __init__(
        self,
        endpoints: str | Sequence[str],
        *,
        timeout: float = 30.0,
        resend_after: float = 2.0,
        resends: int = 8,
        curve: _sockets.Curve | None = None,
    ) -> None:
        if resends < 0:
            raise ValueError(f"resends must be 0 or more, not {resends!r}")
        self._limits = Limits(
            _sockets.check_timeout("timeout", timeout),
            _sockets.check_timeout("resend_after", resend_after),
            resends,
        )
        self._links = Links(_sockets.endpoint_list(endpoints), curve)
        self._worker = Worker(self._links)

    def describe(self) -> Description:
        """The transform that the daemons run, with the dtypes of its records."""
        timeout = self._limits.timeout
        return self._worker.run(lambda task: self._links.greet(task, timeout)).description

    def transform(
        self,
        records: ArrayLike,
        /,
        *,
        out: NDArray[Any] | None = None,
        params: Mapping[str, Any] | None = None,
        **named_params: Any,
    ) -> NDArray[Any]:
        """Returns the results of all records, each once and in order.

        records is a structured array with the transform's field names, or a plain array if all
        its fields have one type. With out, the results are written there and the part that they
        fill is returned. Other keywords set fields of the transform's Params for this call alone;
        params does the same for any name, `out` included.
        """
        values = dict(**(params or {}), **named_params)
        return self._worker.run(lambda task: self._transform(task, records, out, values))

    def _transform(
        self, task: Task, records: ArrayLike, out: NDArray[Any] | None, params: Mapping[str, Any]
    ) -> NDArray[Any]:
        greeting = self._links.greet(task, self._limits.timeout)
        description = greeting.description
        parameters = _parameter_frames(params, greeting)
        source = _convert.pack(records, description.input)
        count = len(source) // description.input.itemsize
        if count and description.input.itemsize > greeting.max_message:
            raise LayoutError(
                f"one record of {description.input.itemsize} bytes is over the daemon's "
                f"input.max_message, {greeting.max_message}"
            )

        room = count * description.most_results
        if out is not None:
            _convert.check_output(out, description.output, room)
        results = np.empty(room, description.output) if out is None else out[:room]
        target = _convert.bytes_of(results)
        if np.may_share_memory(source, target):
            raise LayoutError("out overlaps the records, which must stay intact for a resend")
        kept = Call(self._links, self._limits, greeting, source, target, parameters).run(task)
        if out is None and kept < room // 2:
            # A view would keep the memory of all that was filtered out.
            survivors = target[: kept * description.output.itemsize].copy()
            return np.frombuffer(survivors, description.output)
        return results[:kept]

    def set_params(self, params: Mapping[str, Any] | None = None, /, **named_params: Any) -> None:
        """structpipe.set_params on each daemon in turn. They must be on this host."""
        timeout = self._limits.timeout
        for greeting in self._worker.run(lambda task: self._links.greet_all(task, timeout)):
            if greeting.control is None:
                raise UnansweredError("the daemon has control.enabled = false")
            values = dict(params or {}, **named_params)
            _set.request(greeting.control, greeting.instance, values, timeout)

    def close(self) -> None:
        """Disconnects, and detaches shared arrays from the daemons."""
        self._worker.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _parameter_frames(params: Mapping[str, Any], greeting: Greeting) -> list[bytes]:
    if not params:
        return []
    dtype = greeting.description.params
    if dtype is None or greeting.params_layout is None:
        raise LayoutError(
            f"unknown parameter {next(iter(params))!r}; {greeting.description.name!r} has none"
        )
    return [_wire.encode_parameters(_params.patch_struct(params, greeting.params_layout, dtype))]
