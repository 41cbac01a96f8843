"""Run NumPy arrays and tables through steps written in C, here or in structpipe daemons.

results = structpipe.run(records, source=C_TEXT)

with structpipe.Client("tcp://127.0.0.1:5555") as client:
    results = client.transform(records)
"""

from ._client import Client
from ._consumer import Consumer, Message
from ._errors import (
    CompileError,
    Error,
    LayoutError,
    LossError,
    LossWarning,
    RejectedError,
    UnansweredError,
)
from ._layout import Description, to_dtype
from ._producer import Producer
from ._run import run
from ._set import set_params
from ._shared import shared_array
from ._sockets import Curve
from ._tables import to_arrow, to_pandas

__version__ = "0.2.0"

__all__ = [
    "Client",
    "CompileError",
    "Consumer",
    "Curve",
    "Description",
    "Error",
    "LayoutError",
    "LossError",
    "LossWarning",
    "Message",
    "Producer",
    "RejectedError",
    "UnansweredError",
    "run",
    "set_params",
    "shared_array",
    "to_arrow",
    "to_dtype",
    "to_pandas",
]
