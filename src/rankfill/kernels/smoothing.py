"""Kalman smoothing of one series with gaps: a damped level with a damped slope, plus noise.

    slope = momentum · slope + shock,   level = memory · level + slope,   value = level + noise

Shocks have variance 1. A setting is (memory, momentum, the noise's variance over the slope's).
"""

import math

import numpy as np

from rankfill.kernels.dense import Floats
from rankfill.kernels.jit import kernel


@kernel
def _filter(values: Floats, setting: Floats, states: Floats) -> tuple[float, float]:
    """Write each step's forecast level, its variance, its covariance with the slope, and the noise.

    Returns the shocks' best variance, and the deviance at that variance.
    """
    memory, momentum = setting[0], setting[1]
    of_slope = 1 / (1 - momentum**2)
    shared = of_slope / (1 - memory * momentum)
    of_level = (of_slope + 2 * memory * momentum * shared) / (1 - memory**2)
    noise = setting[2] * of_slope
    level = slope = squares = log_spreads = count = 0.0
    for t in range(len(values)):
        states[t, 0], states[t, 1], states[t, 2], states[t, 3] = level, of_level, shared, noise
        if not math.isnan(values[t]):
            spread, surprise = of_level + noise, values[t] - level
            squares += surprise**2 / spread
            log_spreads += math.log(spread)
            count += 1
            level += of_level / spread * surprise
            slope += shared / spread * surprise
            of_slope -= shared**2 / spread
            shared *= noise / spread
            of_level *= noise / spread
        slope *= momentum
        level = memory * level + slope
        of_slope = momentum**2 * of_slope + 1
        of_level = memory**2 * of_level + 2 * memory * momentum * shared + of_slope
        shared = memory * momentum * shared + of_slope
    size = squares / max(count, 1.0) + 1e-30
    return size, count * math.log(size) + log_spreads


@kernel
def compare(series: Floats, settings: Floats, sizes: Floats, deviances: Floats) -> None:
    """For each row of `series` and each setting, the shocks' variance and the deviance."""
    states = np.empty((series.shape[1], 4))
    for i in range(len(series)):
        for k in range(len(settings)):
            sizes[i, k], deviances[i, k] = _filter(series[i], settings[k], states)


@kernel
def smooth(series: Floats, settings: Floats, means: Floats, variances: Floats) -> None:
    """Predict each value of each row from all its others, under that row's setting."""
    states = np.empty((series.shape[1], 4))
    for i in range(len(series)):
        _filter(series[i], settings[i], states)
        memory, momentum = settings[i, 0], settings[i, 1]
        # What later values say about the level and the slope, and how firmly (de Jong's r and N).
        r0 = r1 = n00 = n01 = n11 = 0.0
        for t in range(series.shape[1] - 1, -1, -1):
            r0, r1 = memory * r0, momentum * (r0 + r1)
            n11 = momentum**2 * (n00 + 2 * n01 + n11)
            n01 = memory * momentum * (n00 + n01)
            n00 = memory**2 * n00
            level, of_level, shared = states[t, 0], states[t, 1], states[t, 2]
            spread = of_level + states[t, 3]
            firm0, firm1 = n00 * of_level + n01 * shared, n01 * of_level + n11 * shared
            known = of_level * firm0 + shared * firm1
            smoothed = level + of_level * r0 + shared * r1
            if math.isnan(series[i, t]):
                means[i, t], variances[i, t] = smoothed, max(spread - known, 0.0)
                continue
            pull, precision = (series[i, t] - smoothed) / spread, (spread + known) / spread**2
            means[i, t], variances[i, t] = series[i, t] - pull / precision, 1 / precision
            r0 += pull
            n00 += precision - 2 * firm0 / spread
            n01 -= firm1 / spread
