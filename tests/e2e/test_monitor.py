"""The live page: what it serves, and what Chromium makes of it."""

import http.client
import importlib
import json
import os
import re
import shutil
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest

import market_fixtures as market
from harness import PATIENCE, run, wait_for
from test_tap import NUMBERS, SOURCE, STEPS, streaming

LISTEN = "monitor.listen=127.0.0.1:0"


def address(daemon):
    return daemon.wait_for_log(r"monitor: (http://[^/\s]+)")[1]


def fetch(daemon, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address(daemon)).netloc, timeout=PATIENCE)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers
    finally:
        connection.close()


def test_it_is_off_by_default_and_apart_from_the_metrics(start):
    daemon = start()
    assert "monitor" not in daemon.log
    with pytest.raises(OSError, match="404"):
        daemon.get("/sample/input")


def test_it_is_read_only_and_for_its_own_host(start):
    daemon = start(LISTEN)
    status, page, headers = fetch(daemon, "/")
    assert (status, page[:15]) == (200, b"<!doctype html>")
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert fetch(daemon, "/status", "POST")[0] == 405
    for path in ("/../examples/market/market.c", "/page", "/sample/", "/sample/none"):
        assert fetch(daemon, path)[0] == 404
    for host in ("localhost:8080", "127.0.0.1", "[::1]:1", socket.gethostname()):
        assert json.loads(fetch(daemon, "/pipeline", Host=host)[1])["name"] == "kinematics"
    for host in ("other.invalid", "localhost.other.invalid:80", "127.0.0.1.invalid", ""):
        assert [
            fetch(daemon, path, Host=host)[0] for path in ("/", "/status", "/sample/input")
        ] == [403] * 3


def test_a_sample_is_bounded_and_counts_the_rest(serve, transform_file):
    daemon = serve(transform_file(SOURCE), STEPS, LISTEN)
    numbers = np.arange(1 << 20, dtype="i4")

    def sample():
        fetch(daemon, "/sample/twice")
        daemon.roundtrip(numbers.tobytes())
        body = fetch(daemon, "/sample/twice")[1]
        return len(body) > 8 and body

    body = wait_for(sample, "a sample")
    found = np.frombuffer(body, "i4", offset=8)
    assert len(body) < 1 << 20
    assert (np.diff(found) > 0).all()
    assert np.isin(found, 2 * numbers).all()
    assert int.from_bytes(body[:8], "little") + len(found) == len(numbers)


def test_a_port_in_use_stops_the_start(start):
    taken = urlsplit(address(start(LISTEN))).netloc
    result = start(f"monitor.listen={taken}", ready=False)
    assert result.wait() != 0
    assert "in use" in result.log
    assert run("check", "--set=monitor.listen=nonsense:x").returncode == 2


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.evaluate = lambda expression: driver.execute_script(f"return {expression}")

    def open(self, daemon, fragment=""):
        self.driver.get(f"{address(daemon)}/#{fragment}")

    def text(self, selector):
        return self.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.innerText)")

    def wait_for_caption(self, part):
        wait_for(lambda: part in self.text("#caption")[0], f"{part!r} in the caption")

    def series(self):
        self.wait_for_caption("sampled")
        sets = "Chart.getChart(document.querySelector('#chart canvas')).data.datasets"
        return dict(self.evaluate(f"{sets}.map(s => [s.label ?? '', s.data.map(p => [p.x, p.y])])"))

    def choose(self, name, value):
        self.driver.find_element("css selector", f"[name={name}] [value='{value}']").click()
        wait_for(lambda: f"{name}=" in self.driver.current_url, "the address to change")


@pytest.fixture
def page(folder):
    webdriver = importlib.import_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    # It may reach the daemon and nothing else.
    flags = [
        "headless",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    flags += ["disable-dev-shm-usage", "window-size=1200,800", f"user-data-dir={folder}/browser"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    options.ignore_local_proxy_environment_variables()
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield Page(driver)
        complaints = [entry["message"] for entry in driver.get_log("browser")]
    assert [text for text in complaints if "ERR_CONNECTION" not in text] == []


@pytest.mark.peer
def test_the_pipeline_and_a_line_for_each_symbol(start, page, folder):
    name = "<img src=x onerror=alert(1)>.c"
    (folder / name).write_text(market.SOURCE)
    daemon = start(LISTEN, f"transform.file={folder / name}", config=market.CONFIG)
    symbols = ("<b>A</b>", "ÅÖ")

    def message(k):
        made = market.trades(200, 2 * k, symbols)
        made["time_ns"][-1] = 0
        return made

    with streaming(daemon, message) as replies:
        page.open(daemon, "step=bars&field=close")
        wait_for(lambda: len(page.series()) == 2, "both series")
        found = page.series()
        wait_for(
            lambda: (
                " dropped" in page.text(".box")[1] and "\n0 records/s" not in page.text(".box")[1]
            ),
            "a rate",
        )
    bars = market.bars(np.concatenate([message(k)[:-1] for k in range(len(replies))]))
    for symbol in symbols:
        assert {y for _, y in found[symbol]} <= {
            bar[5] for bar in bars if bar[0] == symbol.encode()
        }
    assert page.text(".box b") == ["input", "bars", "trend", "output"]
    assert "ms/s on the CPU" in page.text(".box")[1]
    assert page.text("#transform")[0].startswith(name)
    assert page.text("img") == []
    loaded = page.evaluate("performance.getEntriesByType('resource').map(e => e.name)")
    assert {urlsplit(url).netloc for url in loaded} == {urlsplit(address(daemon)).netloc}
    daemon.close()
    wait_for(lambda: page.text("#health") == ["the daemon does not answer"], "the page to notice")


SHAPES = """
#include <stdint.h>
struct all { float x, y; int wide : 20, narrow : 5; int16_t row[20]; uint8_t grid[3][8]; };
void transform(const int *in, struct all *out)
{
    *out = (struct all){*in, *in * *in, 7, -3};
    for (int i = 0; i < 20; i++)
        out->row[i] = -i;
    out->grid[1][6] = 200;
}
"""
RUNNING = r"(?s)input\n[1-9].* transform\n[1-9].*busy on the CPU.* output\n[1-9].*"


@pytest.mark.peer
def test_a_scatter_a_spectrum_and_an_image(start, page, transform_file):
    daemon = start(LISTEN, transform_file(SHAPES))
    with streaming(daemon, lambda _: np.roll(NUMBERS, 15)):
        page.open(daemon)
        page.wait_for_caption("sampled")
        wait_for(lambda: re.fullmatch(RUNNING, " ".join(page.text(".box"))), "rates in every box")
        assert page.text("#health")[0].startswith("running")
        axis = "Chart.getChart(document.querySelector('#chart canvas')).scales.x"
        assert page.evaluate(f"[{axis}.min, {axis}.max]") == [0, 30]
        assert {tuple(point) for point in page.series()[""]} == {(n, n * n) for n in range(30)}
        page.choose("field", "narrow")
        wait_for(lambda: {y for _, y in page.series()[""]} == {-3}, "the bit-field")
        page.open(daemon, "view=spectrum&field=row")
        wait_for(lambda: page.series() == {"": [[i, -i] for i in range(20)]}, "the spectrum")
        page.open(daemon, "view=image&field=grid")
        page.wait_for_caption("3 by 8, from 0 (dark) to 200")
        pixels = page.evaluate(
            "[...document.getElementById('image').getContext('2d').getImageData(0, 0, 8, 3).data]"
        )
        assert np.argwhere(np.reshape(pixels, (3, 8, 4))[..., 0] > 200).tolist() == [[1, 6]]
        page.driver.find_element("css selector", ".box").click()
        wait_for(lambda: page.text("[name=field] option") == ["value"], "the input's fields")
        assert {y for _, y in page.series()[""]} == set(range(30))
