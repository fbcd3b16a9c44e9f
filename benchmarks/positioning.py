"""Accuracy, speed and memory of `rf.locate`, beside shortest paths + MDS and an SDP."""

import csv
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy.spatial.distance import pdist, squareform

import rankfill as rf
from benchmarks.common import data_folder, run_cases, timed
from benchmarks.positioning_cases import (
    REGIONS,
    Survey,
    atoms,
    classical_peer,
    scattered,
    sdp_peer,
    sensors,
    smacof_peer,
    within,
    yardstick,
)

TRIALS = 10
NOISE = 0.05
EXACT = 1e-6


def _locate(survey):
    return rf.locate(survey.data, survey.truth.shape[1])


def _ratios(title, limit, ratios, beside=""):
    hits = int(np.sum(np.array(ratios) <= limit))
    measured = f"{hits} of {len(ratios)}; median {np.median(ratios):.2f}x, worst {max(ratios):.2f}x"
    return title, f"{limit}x the yardstick, 9 of 10", measured + beside, hits >= 0.9 * len(ratios)


def _exactness(title, surveys):
    errors, shares = [], []
    for survey in surveys:
        where = _locate(survey)
        flagged = where.report.undetermined
        kept = np.delete(np.arange(len(where.points)), flagged)
        errors.append(survey.error(where.points, kept) / np.median(survey.values))
        shares.append(len(flagged) / len(where.points))
    hits = int(np.sum((np.array(errors) < EXACT) & (np.array(shares) <= 0.03)))
    measured = (
        f"{hits} of {len(errors)}; worst error {max(errors):.0e} of a range, "
        f"at most {max(shares):.1%} flagged"
    )
    return title, "exact, at most 3% flagged", measured, hits == len(errors)


def regions(rng):
    for region in REGIONS:
        surveys = [sensors(region, 1000, rng) for _ in range(TRIALS)]
        noisy = [survey.noisy(NOISE, rng) for survey in surveys]
        best = [survey.error(yardstick(survey)) for survey in noisy]
        ours = [s.error(_locate(s).points) / b for s, b in zip(noisy, best, strict=True)]
        peer = noisy[0].error(smacof_peer(noisy[0])) / best[0]
        yield _ratios(f"{region}, 5% noise", 1.25, ours, f"; MDS {peer:.1f}x on the first")
        yield _exactness(f"{region}, no noise", surveys)
        wild = [survey.stretched(0.05, rng) for survey in noisy]
        ours = [s.error(_locate(s).points) / b for s, b in zip(wild, best, strict=True)]
        yield _ratios(f"{region}, 5% wild", 2, ours)


def hard(rng):
    """A map is wrong if its unflagged points are off by half a range and twice the yardstick."""
    kinds = {
        "100 points, random pairs, 1.5 per unknown, no noise": (0, 0, scattered, 100, 2, 1.5),
        "100 points, random pairs, 1.6 per unknown, 2% noise": (0.02, 0, scattered, 100, 2, 1.6),
        "40 nodes, 7 neighbours, 2% noise": (0.02, 0, _sensors, "square", 40, 7),
        "100 nodes, C, 14 neighbours, 3% noise, 5% short": (0.03, 0.05, _sensors, "C", 100, 14),
        "400 nodes, C, 14 neighbours, 3% noise, 5% short": (0.03, 0.05, _sensors, "C", 400, 14),
    }
    for title, (noise, short, make, *sizes) in kinds.items():
        wrong = 0
        for _ in range(2 * TRIALS):
            survey = make(*sizes, rng).noisy(noise, rng)
            where = _locate(survey.shortened(short, rng))
            kept = np.delete(np.arange(len(where.points)), where.report.undetermined)
            limit = max(np.median(survey.values) / 2, 2 * survey.error(yardstick(survey), kept))
            wrong += survey.error(where.points, kept) > limit
        yield title, "at most 2 of 20 wrong", f"{wrong} of {2 * TRIALS} wrong", wrong <= 2


def _sensors(region, n_points, neighbours, rng):
    return sensors(region, n_points, rng, neighbours)


def protein(rng):
    if (folder := data_folder()) is None:
        return
    exact = within(atoms(folder / "1A8O.pdb"), 5.0)
    ours, peers = [], []
    for survey in (exact.noisy(NOISE, rng) for _ in range(TRIALS)):
        best = survey.error(yardstick(survey))
        ours.append(survey.error(_locate(survey).points) / best)
        peers.append(survey.error(smacof_peer(survey)) / best)
    yield _ratios("1A8O, 5% noise", 1.25, ours, f"; MDS {np.median(peers):.1f}x")


def random_pairs(rng):
    surveys = [scattered(500, 3, 2.0, rng) for _ in range(TRIALS)]
    yield _exactness("500 points in 3-D, random pairs", surveys)


def eurodist(rng):
    if (folder := data_folder()) is None:
        return
    with (folder / "eurodist.csv").open() as file:
        table = np.array([row[1:] for row in csv.reader(file)][1:], float)
    pairs = np.transpose(np.triu_indices(len(table), 1))
    methods = {
        "rankfill": lambda survey: _locate(survey).points,
        "MDS": smacof_peer,
        "classical MDS": classical_peer,
        "SDP": sdp_peer,
    }
    errors = {name: [] for name in methods}
    for _ in range(2 * TRIALS):
        shown, hidden = (tuple(half.T) for half in np.split(rng.permutation(pairs), 2))
        survey = Survey(np.zeros((len(table), 2)), *shown, table[shown])
        for name, method in methods.items():
            points = method(survey)
            gaps = np.linalg.norm(points[hidden[0]] - points[hidden[1]], axis=1) - table[hidden]
            errors[name].append(np.sqrt(np.mean(gaps**2)))
    ours, *peers = errors.values()
    wins = int((np.array(ours) < np.min(peers, axis=0)).sum())
    means = ", ".join(f"{name} {np.mean(found):.0f}" for name, found in errors.items())
    measured = f"mean RMSE in km: {means}; lowest in {wins} of {len(ours)}"
    met = np.mean(ours) < np.mean(peers, axis=1).min()
    yield "eurodist, half hidden", "below the peers", measured, met


def _race(title, factor, surveys, peer):
    _locate(surveys[0])
    peer(sensors("square", 30, np.random.default_rng(0), 6))
    runs = [(timed(_locate, survey), timed(peer, survey)) for survey in surveys]
    ours, theirs = np.mean([(mine[1], other[1]) for mine, other in runs], axis=0)
    ratios = [
        survey.error(other[0]) / survey.error(mine[0].points)
        for survey, (mine, other) in zip(surveys, runs, strict=True)
    ]
    measured = (
        f"{theirs / ours:.1f}x: {ours:.3f} s against {theirs:.2f} s, "
        f"whose error is {np.median(ratios):.1f}x ours"
    )
    return title, f"{factor}x faster", measured, theirs >= factor * ours


def speed(rng):
    for region in ("square", "C"):
        surveys = [sensors(region, 1000, rng).noisy(NOISE, rng) for _ in range(TRIALS)]
        yield _race(f"1,000 nodes, {region}, against MDS", 2, surveys, smacof_peer)
        yield _race(f"1,000 nodes, {region}, against classical MDS", 2, surveys, classical_peer)


def full_tables(rng):
    """Against scikit-learn's MDS, which lowers the same squared error."""
    from sklearn.manifold import MDS

    for size, source, dim, noise in (
        (10, 2, 2, NOISE),
        (100, 2, 2, NOISE),
        (1000, 2, 2, NOISE),
        (1000, 2, 2, 0),
        (3000, 3, 3, NOISE),
        (500, 6, 2, 0),
    ):
        exact = pdist(rng.random((size, source)))
        table = squareform(exact * rng.normal(1, noise, len(exact)))
        peer = MDS(dim, metric="precomputed", init="classical_mds", n_init=1)
        repeats = range(1 if size > 1000 else 5)
        runs = [(timed(rf.locate, table, dim), timed(peer.fit_transform, table)) for _ in repeats]
        ours, theirs = np.median([(mine[1], other[1]) for mine, other in runs], axis=0)
        (where, _), (points, _) = runs[0]
        misfits = [np.linalg.norm(pdist(p) - squareform(table)) for p in (where.points, points)]
        measured = f"{theirs / ours:.2g}x: {ours:.3f} s against {theirs:.3f} s"
        measured += f"; misfit {misfits[0]:.6g} against {misfits[1]:.6g}"
        title = f"full table, {size:,} points of {source}-D in {dim}-D, {noise:.0%} noise"
        yield title, "no slower than MDS", measured, ours <= theirs


def against_sdp(rng):
    surveys = [sensors("square", 200, rng).noisy(NOISE, rng)]
    yield _race("200 nodes, against the SDP", 50, surveys, sdp_peer)


def _alone(survey):
    where, seconds = timed(_locate, survey)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return seconds, peak, survey.error(where.points) / np.median(survey.values)


def large(rng):
    for region in ("square", "C"):
        survey = sensors(region, 100_000, rng).noisy(NOISE, rng)
        # A fresh process, so that its peak memory is this fit's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak, error = pool.submit(_alone, survey).result()
        measured = f"{seconds:.0f} s, {peak:.2f} GiB, error {error:.2f} of a range"
        yield f"100,000 nodes, {region}", "120 s, 2 GiB", measured, seconds <= 120 and peak <= 2


def tags(rng):
    from scipy.optimize import least_squares

    anchors, truth = 10 * rng.random((6, 2)), 10 * rng.random((100_000, 2))
    ranges = abs(
        np.linalg.norm(truth[:, None] - anchors, axis=2) + rng.normal(0, 0.05, (100_000, 6))
    )

    def one(row):
        return least_squares(lambda x: np.linalg.norm(x - anchors, axis=1) - row, anchors.mean(0)).x

    rf.locate(ranges[:10], anchors=anchors)
    where, seconds = timed(rf.locate, ranges, anchors=anchors)
    found, looped = timed(lambda: np.array([one(row) for row in ranges[:1000]]))
    ours, theirs = (
        np.linalg.norm(p[:1000] - truth[:1000], axis=1).mean() for p in (where.points, found)
    )
    measured = (
        f"{100 * looped / seconds:.0f}x: {seconds:.1f} s, mean error {ours:.3f}; "
        f"SciPy's least_squares {looped:.2f} s for 1,000, {theirs:.3f}"
    )
    yield "100,000 tags, 6 anchors", "2x faster than a loop", measured, 100 * looped > 2 * seconds


if __name__ == "__main__":
    accuracy = [regions, hard, protein, random_pairs, eurodist]
    run_cases(__doc__, [*accuracy, speed, full_tables, against_sdp, large, tags])
