"""Distribution files as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenequery import SceneQueryError
from scenequery.pipeline.prediction import as_distribution


def read(folder, text, patches=100):
    (path := folder / "sky.csv").write_bytes(text.encode())
    shares = as_distribution(path, patches)
    return {int(count): pytest.approx(shares[count]) for count in np.flatnonzero(shares)}


@pytest.mark.parametrize(
    "text",
    [
        "12.2\n12\n11.9\n40.3",
        "12,2\n12\n11,9\n40,3",
        "coverage\r\n12,2\r\n12,1\r\n11,9\r\n40,3\r\n",
        'Survey 2024\n\nsky\n"12,2"\n12 %\n11.9%\n40',
        "id,coverage\n1,12\n2,12\n3,12\n4,40",
        "Coverage (%);Image ID\n12,2;1\n12;2\n12;3\n40;4",
        ",coverage\n0,12\n1,12\n2,12\n3,40",
        "path,sky\na.jpg,12\nb.jpg,12\nc.jpg,12\nd.jpg,40",
        "a.jpg,12\nb.jpg,12\nc.jpg,12\nd.jpg,40",
        "fraction\n0.12\n0.12\n0.12\n0.4",
        "percent,count\n12,3\n40,1",
        "count,percent of images\n12,75\n40,25",
        "count,coverage\n3,12\n1,40",
        "weight,count,note\n3,12,few\n1,40,",
        "count weight\n12 3\n40 1",
        "12;0,75\n40;0,25",
        "12,0.75\n40,0.25",
        "[12, 12, 12, 40]",
        "\n".join({12: "0,75", 40: "0,25"}.get(count, "0,0") for count in range(101)),
        "\n".join(f"{count},{ {12: 3, 40: 1}.get(count, 0) }" for count in range(101)),
    ],
)
def test_three_images_of_12_percent_and_one_of_40(tmp_path, text):
    assert read(tmp_path, text) == {12: 0.75, 40: 0.25}


def test_counts_are_patches_and_coverages_are_percent_on_any_grid(tmp_path):
    assert read(tmp_path, "count,weight\n8,1", patches=16) == {8: 1}
    assert read(tmp_path, "coverage,weight\n50,1", patches=16) == {8: 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n/a\n20\n30", "line 1.*'n/a'"),
        ("coverage\n1O\n20\n30", "line 2.*'1O'"),
        ("<5\n20\n30", "line 1.*'<5'"),
        ("id,coverage\na.jpg,\nb.jpg,20", "line 2"),
        ("tbd\n" + "1\n" * 100, "two ways"),
        ("sky\n" + "20\n" * 101, "two ways"),
        ("12,5\n40,25", "two ways.*12.5.*weight 5"),
        ("1;20\n2;35\n3;10", "more than one way"),
        ("path,sky,tree\na.jpg,1,2", "more than one way"),
        ("count,percent\n12,75\n40,25", "more than one way"),
        ("0.2\n0.4", "0.4% or 40%"),
        ("id,coverage\n1,12,5", "line 2.*semicolons"),
        ("id,coverage\na,12\nTotal,12", "line 3"),
        ("count;weight\n1;1,234\n2;900", "thousands"),
        ('count,weight\n1,"1,234"\n2,0.5', "thousands"),
        ("id,coverage\n1,\n2,", "line 2"),
        ("id\n1\n2", "only 'id'"),
        ("20\n130", "line 2.*over 100"),
        ("coverage", "no numbers"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises(SceneQueryError, match=message):
        read(tmp_path, text)


@given(
    st.lists(st.sampled_from([*',;\n\n\n "%-', "1", "20", "0.5", "inf", "id", "count", "cover"]))
)
def test_any_text_gives_a_distribution_or_a_message(tmp_path_factory, pieces):
    try:
        shares = read(tmp_path_factory.mktemp("any"), "".join(pieces))
    except SceneQueryError as error:
        assert "sky.csv" in str(error)
    else:
        assert sum(share.expected for share in shares.values()) == pytest.approx(1)
