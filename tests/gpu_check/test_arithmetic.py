"""What the hardware check works out, on made-up readings whose truth is known."""

import itertools

import numpy as np
import pytest


def square_waves(waves):
    lengths = [half_s for half_s, cycles in waves for _ in range(2 * cycles)]
    return np.reshape(list(itertools.accumulate([100, *lengths[:-1]])), (-1, 2))


@pytest.mark.parametrize(
    ("period_s", "window_s", "lag_s"),
    [(1 / 6, 1 / 6, 0), (0.2, 0.2, 0.3), (0.1, 0.025, 0.04), (0.1, 1, 0.1), (0.02, 0.01, 0)],
)
def test_a_noisy_sensors_timing_follows_from_its_trace(hardware, period_s, window_s, lag_s):
    timing, random = hardware("sensor_timing"), np.random.default_rng(1)
    busy = square_waves(hardware("parts.waves").WAVES)
    updates = np.arange(98, 132, period_s)
    ends = (updates - lag_s)[:, None]
    overlaps = np.minimum(busy[:, 1], ends) - np.maximum(busy[:, 0], ends - window_s)
    watts = 120 + 500 * overlaps.clip(0).sum(axis=1) / window_s + random.normal(0, 8, len(updates))
    polls = 98.001 + np.cumsum(0.005 + random.exponential(0.0005, 6000))
    polls = polls[(polls < 110) | (polls > 110.4)]
    fit = timing.timing_of(*timing.updates_of(polls, watts[updates.searchsorted(polls) - 1]), busy)
    assert fit["period_s"] == pytest.approx(period_s, rel=0.02)
    assert (fit["window_s"], fit["lag_s"]) == pytest.approx((window_s, lag_s), rel=0.05, abs=0.005)
    assert fit["explained"] > 0.95


@pytest.mark.parametrize("poll_s", [0.005, 0.013, 0.022, 0.03, 0.04, 0.06, 0.1, 0.17, 0.4])
def test_a_counter_that_is_slow_to_read_gets_its_true_period_or_none(hardware, poll_s):
    waves, row = hardware("parts.waves"), hardware("traces").Row
    busy, polls = square_waves(waves.WAVES), np.arange(98.001, 132, poll_s)
    updates = (polls // 0.1 * 0.1)[:, None]
    joules = 120 * updates[:, 0] + 500 * (np.minimum(busy[:, 1], updates) - busy[:, 0]).clip(0).sum(
        1
    )
    rows = [row("energy", at, 0, 0, 1000 * of, None) for at, of in zip(polls, joules)]
    fit = waves.describe("energy", rows, busy)["timing"]
    assert (fit and fit["period_s"]) == (pytest.approx(0.1, rel=0.02) if poll_s <= 0.03 else None)


def test_a_sensor_that_ignores_the_load_gives_the_simulator_nothing(hardware):
    times, noise = np.arange(100, 130, 0.1), np.random.default_rng(1).normal(300, 50, 300)
    fit = hardware("sensor_timing").timing_of(times, noise, square_waves([(0.73, 20)]))
    assert hardware("scenario").sensor_keys({"power": {"timing": fit}, "energy": {}}) == {}


@pytest.mark.parametrize(("slowdown_pct", "passes"), [(0, True), (3, False)])
def test_a_slowdown_is_found_through_a_drift_of_the_clocks(
    hardware, tmp_path, slowdown_pct, passes
):
    slowdown = hardware("parts.slowdown")
    pairs = [((s, s + 1), (s + 1, s + 2))[:: -1 if s % 4 else 1] for s in range(0, 20, 2)]
    ends = [0]
    while (now := ends[-1]) < 20:
        is_watched = any(began <= now < ended for _, (began, ended) in pairs)
        ends.append(now + 0.01 * (1 + now / 200) * (1 + is_watched * slowdown_pct / 100))
    result = hardware("result").Result(tmp_path / "result.json")
    slowdown.judge("gputape", slowdown.slowdowns_pct(ends, pairs), result)
    figures = result.data["figures"]["gputape"]
    assert figures["slowdown_pct"] == pytest.approx(slowdown_pct, abs=0.05)
    assert [check["passes"] for check in result.data["checks"]] == [passes]
