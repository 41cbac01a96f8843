"""kepler against answers that share nothing with it: an integrator, textbooks and geometry."""

import csv
import functools

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from harness import ROOT

MU_EARTH = 398600.4418
STATE = np.dtype(
    [
        ("position", "<f8", 3),
        ("velocity", "<f8", 3),
        ("epoch", "<f8"),
        ("target", "<f8"),
        ("mu", "<f8"),
        ("id", "<i4"),
        ("flags", "<i4"),
    ]
)


@pytest.fixture
def propagate(serve):
    daemon = serve(config=ROOT / "config/kepler.conf")
    return lambda records: np.frombuffer(daemon.roundtrip(records.tobytes())).reshape(-1, 3)


def states(position, velocity, dt, mu=MU_EARTH, epoch=0.0):
    records = np.zeros(len(dt), STATE)
    records["position"], records["velocity"], records["mu"] = position, velocity, mu
    records["epoch"], records["target"] = epoch, epoch + np.asarray(dt)
    return records


def integrate(records):
    """All the states as one system, each with its own time step scaled to 1."""
    dt = (records["target"] - records["epoch"])[:, None]
    mu = records["mu"][:, None]

    def slope(_, flat):
        position, velocity = flat.reshape(2, -1, 3)
        radius = np.linalg.norm(position, axis=1, keepdims=True)
        return np.ravel([dt * velocity, dt * -mu * position / radius**3])

    start = np.ravel([records["position"], records["velocity"]])
    solution = solve_ivp(slope, (0, 1), start, "DOP853", t_eval=[1], rtol=1e-13, atol=1e-13)
    return solution.y.reshape(2, -1, 3)[0]


def relative_error(found, expected):
    assert found.shape == expected.shape
    return np.max(np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1))


@functools.cache
def satellites(path):
    # The SGP4 verification states of Vallado, Crawford, Hujsak and Kelso (MIT licence).
    rows = [line.split()[1:7] for line in path.read_text().splitlines() if "xx" not in line]
    columns = np.array(rows, float)
    dt = np.random.default_rng(0).uniform(-2e4, 2e4, len(columns))
    records = states(columns[:, :3], columns[:, 3:], dt, epoch=1e5)
    return records, integrate(records)


def test_satellites_match_an_integrator(propagate, data_file):
    records, expected = satellites(data_file("tcppver.out"))
    assert len(records) == 667
    assert relative_error(propagate(records), expected) < 1e-8


def test_textbook_cases_match_the_published_digits(propagate, data_file):
    # Vallado's example 2.4 and Curtis's example 3.5, as poliastro's tests quote them (MIT licence).
    with data_file("textbook-two-body.csv").open() as file:
        ellipse, hyperbola = cases = list(csv.DictReader(file))

    def columns(pattern, rows=cases):
        return np.array([[float(row[pattern.format(axis)]) for axis in "xyz"] for row in rows])

    dt, mu = ([float(case[name]) for case in cases] for name in ("dt_s", "mu_km3_s2"))
    records = states(columns("{}0_km"), columns("v{}0_km_s"), dt, mu)
    found = propagate(records)
    assert found[0] == pytest.approx(columns("{}_km", [ellipse])[0], abs=1e-4)
    assert np.linalg.norm(found[1]) == pytest.approx(float(hyperbola["r_km"]), rel=1e-4)
    assert relative_error(found, integrate(records)) < 1e-8


def test_every_conic_in_both_directions(propagate):
    escape = np.sqrt(2 * MU_EARTH / 7000)
    speeds = [0.5, 0.5**0.5, 0.99, 1 - 1e-6, 1 - 1e-12, 1, 1 + 1e-12, 1 + 1e-6, 1.01, 2, 30]
    grid = np.meshgrid(speeds, [-1, -0.3, 0, 0.8], [-2e4, -600, -1e-3, 1e-3, 600, 2e4])
    speed, climb, dt = (axis.ravel() for axis in grid)
    heading = np.stack([np.sin(climb), 0.6 * np.cos(climb), 0.8 * np.cos(climb)], axis=1)
    records = states([7000, 0, 0], heading * (speed * escape)[:, None], dt)
    assert relative_error(propagate(records), integrate(records)) < 1e-8


def test_a_flyby_from_far_away_leaves_as_it_came(propagate):
    eccentricity, anomaly = 1.5, np.array([1.0, 5.0, 10.0, 14.0])
    width, zero = np.sqrt(eccentricity**2 - 1), np.zeros_like(anomaly)
    leaving = np.stack([eccentricity - np.cosh(anomaly), width * np.sinh(anomaly), zero], axis=1)
    velocity = np.stack([np.sinh(anomaly), width * np.cosh(anomaly), zero], axis=1)
    velocity /= (eccentricity * np.cosh(anomaly) - 1)[:, None]
    dt = 2 * (eccentricity * np.sinh(anomaly) - anomaly)
    found = propagate(states(leaving * [1, -1, 1], velocity, dt, mu=1))
    assert relative_error(found, leaving) < 1e-8


def test_a_million_revolutions(propagate):
    angle = 2 * np.pi * np.array([-1e6, -1e3, 1, 1e3, 1e6]) + 1
    expected = np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], axis=1)
    assert relative_error(propagate(states([1, 0, 0], [0, 1, 0], angle, mu=1)), expected) < 1e-8


def test_a_zero_step_changes_nothing(propagate):
    velocity = [[0, 0, 0], [1, 7, 0], [-30, 5, 2]]
    records = states([7000.1, -20.2, 3.3], velocity, np.zeros(3), epoch=123.4)
    assert np.array_equal(propagate(records), records["position"])


def test_wild_orbits_all_converge_and_keep_their_plane(propagate):
    rng, count = np.random.default_rng(1), 20_000
    position = rng.normal(size=(count, 3))
    velocity = rng.normal(size=(count, 3)) * 10 ** rng.uniform(-6, 3, (count, 1))
    dt = rng.choice([-1, 1], count) * 10 ** rng.uniform(-12, 12, count)
    found = propagate(states(position, velocity, dt, mu=1))
    normal = np.cross(position, velocity)
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(normal, axis=1)
    assert np.max(np.abs(np.sum(found * normal, axis=1)) / lengths) < 1e-8


def test_a_state_without_an_answer_gives_nan_and_spares_its_neighbours(propagate):
    faults = [("position", 0), ("mu", 0), ("mu", -1)]
    for field in ("position", "velocity", "epoch", "target", "mu"):
        faults += [(field, value) for value in (np.nan, np.inf, -np.inf)]
    records = states([7000, 0, 0], [0, 8, 0], np.full(2 * len(faults), 600.0))
    for index, (field, value) in enumerate(faults):
        records[field][2 * index] = value
    found = propagate(records)
    assert np.isnan(found[::2]).all()
    assert relative_error(found[1::2], integrate(records[1::2])) < 1e-8
