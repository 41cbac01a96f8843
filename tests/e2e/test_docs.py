"""The manual's code, settings and links. test_docs_commands.py has its shell blocks."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from c_fixtures import ROUTER, c_program, fnv1a
from docs_blocks import BLOCKS, PAGES, Block, anchors, find, prose
from harness import PATIENCE, ROOT, kinematics, particles, run

DRAWINGS = [
    find("architecture.md", "chunks, in order"),
    find("shipped-transforms.md", "odd = false"),
]
ELSEWHERE = {
    "test_docs_commands.py": [b for b in BLOCKS if b.language == "sh"],
    "test_python_usage.py": [b for b in BLOCKS if (b.page, b.language) == ("python.md", "python")],
    "test_tile_header.py": [find("coalescing.md", "__global__ void drift")],
}
TRANSFORMS = [
    b for b in BLOCKS if b.language == "c" and re.search(r" (transform|element)\(", b.code)
]
PIPELINE = [find("README.md", text) for text in ("bool large", "[step.bars]", "b'ash'")]
TESTED_HERE: list[Block] = [*PIPELINE]


def each(*blocks):
    TESTED_HERE.extend(blocks)
    return pytest.mark.parametrize("block", blocks, ids=str)


def test_every_block_is_accounted_for():
    known = {*TESTED_HERE, *DRAWINGS, *(block for some in ELSEWHERE.values() for block in some)}
    assert [str(block) for block in BLOCKS if block not in known] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert "```" not in prose(page), "a fence that no test would see"
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def transform_case(code):
    """Overrides, a payload and its result, by what the page says that the transform does."""
    if "struct reading" in code:
        reading = np.array([(7, (1, -2, 3))], np.dtype("u4,3i2", align=True))
        field = np.array([(7, np.float32(1e-7) * np.float32([1, -2, 3]))], "u4,3f4")
        return [], reading.tobytes(), field.tobytes()
    assert "struct image" in code, "a new transform needs a case here"
    image = np.arange(6, dtype="u2").reshape(2, 3)
    defines = ["transform.define=ROWS=2", "transform.define=COLS=3"]
    return defines, image.tobytes(), image.T.astype("f4").tobytes()


@each(*TRANSFORMS)
def test_transforms_are_served(block, serve, transform_file):
    overrides, payload, result = transform_case(block.code)
    assert serve(transform_file(block.code), *overrides).roundtrip(payload) == result


def make_keys(folder, *names):
    for name in names:
        assert run("keygen", name, cwd=folder).returncode == 0


WITH_EVERY_KIND_OF_PARAMETER = """
struct params {
    float gain, offset[3], flat[2][2];
    bool enabled;
    enum { MODE_SLOW, MODE_FAST } mode;
    struct { int x, y; } corner[4];
    char label[8];
};
void transform(const float *in, float *out, const struct params *p) { *out = *in * p->gain; }
"""


RECEIVER = ROOT / "examples/fm_radio/fm_radio"
QUOTED = {"steps.md": ["fm_radio"], "state.md": ["fence"], "windows.md": ["market", "xray"]}
EXCERPTS = [b for b in BLOCKS if b.page in QUOTED and b.language in ("c", "ini")]


@each(*EXCERPTS)
def test_excerpts_are_the_examples(block):
    suffix = {"c": ".c", "ini": ".conf"}[block.language]
    files = (ROOT / "examples" / name / f"{name}{suffix}" for name in QUOTED[block.page])
    assert any(block.code in file.read_text() for file in files)


@each(find("state.md", "time_s,entered"), find("windows.md", "bar.symbol"))
def test_how_the_examples_results_start(block, folder):
    example = ROOT / "examples" / QUOTED[block.page][0]
    (script,), (config,) = example.glob("make_*.py"), example.glob("*.conf")
    path = folder / {"state.md": "in.csv", "windows.md": "in.npy"}[block.page]
    subprocess.run([sys.executable, script, path], check=True)
    assert run("run", "-c", config, path, "-", "--output-format=csv").stdout.startswith(block.code)


@each(find("state-file.md", "6 states"))
def test_what_a_state_file_prints(block):
    assert block.code in run("state", ROOT / "tests/e2e/state/version-1.state").stdout


@each(find("steps.md", "runs on"))
def test_what_the_receiver_prints(block, folder):
    settings = "-c", RECEIVER.with_suffix(".conf")
    assert block.code in run("describe", *settings).stdout
    script = RECEIVER.with_name("make_signal.py")
    subprocess.run([sys.executable, script, folder / "radio.npy"], check=True)
    counts = run("run", *settings, folder / "radio.npy", folder / "sound.npy").stderr
    assert f"`run` reports `{counts.partition(', in ')[0]}`" in prose(ROOT / "docs/steps.md")


@each(*(block for block in BLOCKS if block.language == "ini" and block not in TESTED_HERE))
def test_settings_pass_check(block, folder, transform_file):
    make_keys(folder, "server", "client")
    (folder / "clients.txt").write_text((folder / "client.pub").read_text())
    np.save(folder / "flat.npy", np.ones((2, 2), "f4"))
    (folder / "page.conf").write_text(block.code)
    source = transform_file(WITH_EVERY_KIND_OF_PARAMETER)
    if block.page == "udp.md":
        source = f"transform.file={ROOT}/examples/feed/feed.c"
    if "key = symbol" in block.code:
        source = transform_file(
            "struct t { char symbol[8]; }; void transform(const struct t *in, struct t *out) {}"
        )
    overrides = "--set", source, "--set", "engine.backend=cpu"
    result = run("check", "-c", folder / "page.conf", *overrides)
    assert result.returncode == 0, result.stderr


def at_endpoints(code, endpoints):
    """The code with these in place of its own, so that it reaches only this test's daemons."""
    remaining = iter(endpoints)
    return re.sub(r"tcp://[\w.]+:\d+", lambda _: next(remaining), code)


def python(folder, *parts):
    """Runs the parts, with the names that the pages take for granted, and returns the output."""
    prelude = (
        f"import sys; sys.path[:0] = ['{ROOT}/tests/e2e', '{ROOT}/proto/python']\n"
        "import json, pathlib, numpy as np, structpipe, zmq, harness\n"
        "records = harness.particles(5)"
    )
    command = [sys.executable, "-c", "\n".join([prelude, *parts])]
    return subprocess.check_output(command, cwd=folder, timeout=PATIENCE)


@each(find("README.md", "zmq.SUB"))
def test_the_readmes_pipeline(block, start, folder):
    source, settings, printed = (part.code for part in PIPELINE)
    (folder / "bars.c").write_text(source)
    (folder / "bars.conf").write_text(settings)
    daemon = start(config=folder / "bars.conf")
    assert run("generate", "-c", folder / "bars.conf", folder / "in.raw").returncode == 0
    assert daemon.command("send", folder / "in.raw").returncode == 0
    assert python(folder, at_endpoints(block.code, [daemon.outputs[0][1]])).decode() == printed
    trades = np.fromfile(folder / "in.raw", "S8,i8,f8,i8").tolist()
    large = [t for t in trades if t[0] == b"ash" and t[1] < 10**9 and t[3] >= 50]
    assert printed.startswith(str((b"ash", 0, large[-1][2], sum(t[3] for t in large))))


@each(find("protocol.md", "send_multipart"))
def test_the_producer_with_frames(block, start, folder):
    daemon = start()
    python(folder, at_endpoints(block.code, daemon.inputs), "producer.context.destroy()")
    assert daemon.consumer().recv_multipart() == [
        b"lidar",
        b'{"scan": 7}',
        kinematics(particles(5)),
    ]


def curve_overrides(folder, client):
    make_keys(folder, "server", client)
    return f"input.secret_key={folder}/server.key", f"input.allowed_keys={folder}/{client}.pub"


@each(find("operating.md", "curve_serverkey"))
def test_the_producer_with_keys(block, start, folder):
    daemon = start(*curve_overrides(folder, "sensor1"))
    before = "socket = zmq.Context().socket(zmq.PUSH)"
    after = "socket.send(records); socket.context.destroy()"
    python(folder, before, at_endpoints(block.code, daemon.inputs), after)
    assert daemon.consumer().recv() == kinematics(particles(5))


@each(find("several-machines.md", "structpipe.Client"))
def test_the_client_of_several_daemons(block, start, folder):
    overrides = curve_overrides(folder, "client")
    code = at_endpoints(block.code, [start(ROUTER, *overrides).inputs[0] for _ in range(3)])
    printed = python(folder, code, "sys.stdout.buffer.write(results.tobytes())")
    assert printed == kinematics(particles(5))


@each(find("transforms.md", "def to_dtype"))
def test_to_dtype_takes_an_array_of_structs(block, folder, transform_file):
    source = """struct in { char tag; struct { short x; double y; } points[2]; };
        void transform(const struct in *in, char *out) { *out = in->tag; }"""
    described = json.loads(run("describe", "--json", "--set", transform_file(source)).stdout)
    by_hand = "[('tag', 'i1'), ('points', [('x', 'i2'), ('y', 'f8')], 2)]"
    same = f"print(to_dtype({described['input']['dtype']}) == np.dtype({by_hand}, align=True))"
    assert python(folder, block.code, same) == b"True\n"


@each(find("protocol.md", "position 0 f 8 3"))
def test_the_fingerprints_text(block):
    value = fnv1a(block.code)
    assert f"This one gives `0x{value}`" in prose(ROOT / "docs/protocol.md")
    assert json.loads(run("describe", "--json").stdout)["input"]["fingerprint"] == value


@each(find("c-client.md", "structpipe_client_create"))
def test_the_c_client(block, start, folder):
    before = """struct structpipe_client *client; struct structpipe_error error;
        struct particle in[1] = {{.velocity = {3}, .dt_us = 500000}}; struct point out[1] = {0};
        size_t count = 1, kept = 0;"""
    after = 'printf("%zu %g", kept, out[0].position[0]); structpipe_client_destroy(client);'
    code = at_endpoints(block.code, start(ROUTER).inputs)
    assert c_program(folder, before, code, after) == "1 1.5"


@each(find("c-client.md", "STRUCTPIPE_FIELD"))
def test_the_c_fingerprint(block, folder, transform_file):
    sample = "struct sample { double position[3]; int32_t id; };"
    override = transform_file(sample + "void transform(const struct sample *in, int *out) {}")
    before = sample + "struct structpipe_client_options options;"
    after = 'printf("%016llx", (unsigned long long)options.in_fingerprint);'
    described = json.loads(run("describe", "--json", "--set", override).stdout)
    assert c_program(folder, before, block.code, after) == described["input"]["fingerprint"]
