"""Send NumPy arrays through structpipe daemons.

with structpipe.Client("tcp://127.0.0.1:5555") as client:
    results = client.transform(records)
"""

from ._client import Client
from ._consumer import Consumer, Message
from ._errors import Error, LayoutError, LossError, RejectedError, UnansweredError
from ._layout import Description, to_dtype
from ._producer import Producer
from ._set import set_params
from ._shared import shared_array
from ._sockets import Curve

__version__ = "0.1.0"

__all__ = [
    "Client",
    "Consumer",
    "Curve",
    "Description",
    "Error",
    "LayoutError",
    "LossError",
    "Message",
    "Producer",
    "RejectedError",
    "UnansweredError",
    "set_params",
    "shared_array",
    "to_dtype",
]
