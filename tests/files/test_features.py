import numpy as np
import pytest

from rankfill import RankfillError
from rankfill.files.features import read_features
from rankfill.files.table import TableOptions

MOVIES = [("1", "Heat, The (1995)", "Crime|Drama"), ("02", "Up", "Drama"), ("3", "Big", "")]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "features.csv").write_text(text)
        return read_features(str(tmp_path / "features.csv"), TableOptions())

    return read


@pytest.mark.parametrize(
    "text",
    [
        "movieId,title,genres\n" + "".join('{},"{}",{}\n'.format(*movie) for movie in MOVIES),
        "".join("::".join(movie) + "\n" for movie in MOVIES),
    ],
)
def test_tags_are_used_and_titles_are_not(read, text):
    features = read(text)
    assert features.by_id == {"1": ["2:Crime", "2:Drama"], "02": ["2:Drama"], "3": []}
    assert (len(features.used), len(features.ignored)) == (1, 1)


def test_numbers_come_first_and_postcodes_are_tags(read):
    features = read("user,zip,age\nann,02139,24\nNA,02139,\nbo,02139,5.5\n")
    np.testing.assert_equal(features.by_id["NA"], [np.nan, "1:02139"])
    assert features.by_id["bo"] == [5.5, "1:02139"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age\na,1\nb,2\na,3\n", r"line 4, column 1 \(id\): 'a' is described twice"),
        ("id,age\na,1\nb,old\nc,3\n", r"line 3, column 2 \(age\): 'old'"),
        ("id,title\na,Heat\nb,Up\n", "no tags that its ids share"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(RankfillError, match=message):
        read(text)


def test_the_ids_need_not_come_first(tmp_path):
    (path := tmp_path / "films.csv").write_text("genre,year,movieId\nwar,1990,7\nwar,2001,8\n")
    assert read_features(str(path), TableOptions()).by_id == {
        "7": [1990, "0:war"],
        "8": [2001, "0:war"],
    }
