"""Files through `structpipe run`, with a transform that copies its input."""

import io

import numpy as np
import pytest

from harness import run

COPY = "void transform(const struct r *in, struct r *out) { *out = *in; }"


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture(name="copy")
def copy_fixture(folder, transform_file):
    """Returns the output's path, or with fails=True the message."""

    def convert(struct, content, name, *options, out="out.npy", fails=False):
        source = f"#include <stdint.h>\n#include <stdbool.h>\n{struct}\n{COPY}\n"
        content = content.encode() if isinstance(content, str) else content
        if name != "-":
            name = folder / name
            name.write_bytes(content)
        settings = ["--set", transform_file(source), "--set", "engine.backend=cpu"]
        result = run("run", *settings, name, folder / out, *options, input=content, text=False)
        assert result.returncode == (2 if fails else 0), result.stderr
        assert (folder / out).exists() != fails
        return result.stderr.decode() if fails else folder / out

    return convert
