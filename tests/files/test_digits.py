import numpy as np
import pytest

from rankfill.files.digits import Notation, spell_fills


def spell_column(fills, observed, error, notation):
    table = np.append(observed, np.full(len(fills), np.nan))[:, None]
    blocks = spell_fills(fills, table, np.array([error]), [notation], np.array([False]))
    return [text for block in blocks for text in block]


@pytest.mark.parametrize(
    ("fill", "observed", "error", "decimals", "text"),
    [
        (3.9999999999997, [2, 6], 0, (0, 0), "4"),
        (3.9999999, [2, 6], 1e-12, (0, 0), "4"),
        (3.9999999999997, [2, 6], 1e-13, (2, 2), "4.00"),
        (3.9999999999997, [0.1 + 0.2, 6], 1e-13, (0, 17), "4"),
        (3.9999999999997, [2, 6], 1e-13, (18, 18), "4.00000000000000"),
        (3999999999997.0, [2e12, 6e12], 1e-12, (0, 0), "4000000000000"),
        (1e308, [1e307, 1.5e308], 0, (0, 0), "1e+308"),
        (2.5000000001, [2, 6], 1e-12, (0, 0), "2.5"),
        (1 / 3, [2, 6], 1e-10, (0, 0), "0.333333333"),
        (-1e-14, [2, 6], 0, (0, 0), "0"),
        (5.0000000001, [5, 5], 0, (0, 0), "5"),
        (4000000.0003, [2e6, 6e6], 1e-10, (0, 0), "4000000"),
        (3.99999999999e-20, [2e-20, 6e-20], 1e-11, (20, 20), "4e-20"),
        (3.99999999999e200, [2e200, 6e200], 1e-11, (-200, -200), "4e+200"),
        (4.123456, [2, 6], 0.02, (0, 0), "4.12"),
        (4.123456, [2, 6], 0.5, (1, 4), "4.1235"),
        (4123.456, [2000, 6000], 0.5, (0, 0), "4123"),
        (-0.001, [2, 6], 0.5, (1, 1), "0.0"),
    ],
)
def test_digits(fill, observed, error, decimals, text):
    notation = Notation(".", *decimals)
    assert spell_column(np.array([fill]), np.array(observed, float), error, notation) == [text]


@pytest.mark.parametrize("error", [0.3, 1e-3, 1e-6])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_rounding_adds_little_to_the_error(error, scale):
    values = np.random.default_rng(0).normal(size=2000) * scale
    written = np.array(spell_column(values, values, error, Notation()), float)
    assert np.std(written - values) < 0.15 * error * scale


def test_each_column_keeps_its_own_digits_and_notation():
    table = np.array([[2, 0, 2e-20, 2], [6, 1, 6e-20, 6], *[[np.nan] * 4] * 2])
    fills = np.array([4.123456, 1.7, 3.99999999999e-20, 2.5000000001, -1, 0.2, 0, 4])
    notations = [Notation(), Notation(), Notation(), Notation(",", suffix=" kg")]
    errors, whole = np.array([0.02, 0.5, 1e-11, 1e-12]), np.array([False, True, False, False])
    assert list(spell_fills(fills, table, errors, notations, whole)) == [
        ["4.12", "1", "4e-20", "2,5 kg", "-1.00", "0", "0", "4 kg"]
    ]


def test_the_minus_goes_before_a_currency_sign():
    notation = Notation(",", 2, 2, prefix="€")
    assert spell_column(np.array([-1.5]), np.array([2.0, 6.0]), 0, notation) == ["-€1,50"]
