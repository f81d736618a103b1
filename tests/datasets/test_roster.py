"""The CSV that `import` reads."""

from datetime import datetime

import pytest

from service.datasets.roster import read_roster
from service.errors import SetupError


@pytest.fixture
def read_csv(tmp_path):
    def read(*rows):
        (tmp_path / "staff.csv").write_text("\r\n".join(rows), "utf-8")
        return read_roster(tmp_path / "staff.csv")

    return read


@pytest.mark.parametrize("header", ["id;name;file", "user_id;;filename", "Employee ID;Name;Photo"])
def test_a_csv_gives_ids_as_text_with_all_their_files(read_csv, tmp_path, header):
    roster = read_csv(
        "\ufeffStaff;;", header, "007;Bond;a.jpg", "7;New starter;", "007;Bond;old\\b.jpg", "007;;a.jpg", ";;"
    )
    paths = {user_id: entry.paths for user_id, entry in roster.items()}
    assert paths == {"007": [tmp_path / "a.jpg", tmp_path / "old/b.jpg"], "7": []}


def test_further_columns_give_the_profile(read_csv):
    roster = read_csv(
        "id,file,Full name,Valid until,Cost centre,Taken,",
        '1,a.jpg,"Ünal,\n Ayşe",2027-03-01,0042 \u00e9,May,',
        "1,b.jpg,,,0042 e\u0301,June,",
        "2,c.jpg",
    )
    assert roster["1"].profile == {
        "name": "Ünal, Ayşe",
        "expires_at": datetime.fromisoformat("2027-03-01T23:59:59Z").timestamp(),
        "metadata": {"Cost centre": "0042 é", "Taken": ["May", "June"]},
    }
    assert roster["2"].profile == {}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("First name,last_name", "Ann,Lee"),
        ("Name,Surname", "Ann,Lee"),
        ("First name,Name", "Ann,Lee"),
        ("Name,Given name,Family name", "Ann Lee,Ann,Lee"),
    ],
)
def test_a_name_in_two_columns_is_joined(read_csv, header, cells):
    assert read_csv(f"id,file,{header}", f"1,a.jpg,{cells}")["1"].profile == {"name": "Ann Lee"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann,a.jpg", "Start with a row such as: id,file$"),
        ("id,file", "no row under the header"),
        ("id,photo 1,photo 2\nann,a.jpg,b.jpg", "'photo 1' and 'photo 2' could both be the file"),
        ("id,file,name\n1,a.jpg,Ann\n1,b.jpg,Bob", "lines 2 and 3 differ in the name of '1'"),
        ("id,file,expires\n1,a.jpg,01/02/2027", "line 2: the expiry must be a date or a time, such as 2027-01-04"),
        ("id,file,notes\n1,a.jpg," + "x" * 5000, "line 2: the further columns must be .* at most 4096 bytes"),
    ],
    ids=range(6),
)
def test_an_unusable_csv_is_explained(read_csv, text, message):
    with pytest.raises(SetupError, match=message):
        read_csv(text)
