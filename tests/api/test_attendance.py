"""GET /attendance and /attendance.csv."""

import csv
import io
import time
from datetime import datetime

import pytest
from harness import get_error, only_sqlite

from service.api.routes import attendance


@pytest.fixture
def set_clock(monkeypatch):
    return lambda text: monkeypatch.setattr(time, "time", datetime.fromisoformat(text).timestamp)


def list_rows(api, **params):
    rows, cursor = [], ""
    while cursor is not None:
        page = api.get("/attendance", cursor=cursor, **params).raise_for_status().json()
        rows, cursor = [*rows, *(tuple(day.values()) for day in page["days"])], page["next"]
    return rows


def test_there_is_one_row_for_each_user_and_local_day(api, create_key, set_clock, alice, bob):
    api.enroll("alice", alice[:3], name="Alice")
    api.enroll_all(bob=bob[:3])
    # Berlin's 31 October 2027 has 25 hours.
    for moment in ("2027-10-20T07:00Z", "2027-10-30T21:59:59Z", "2027-10-30T22:00Z", "2027-10-31T22:59:59Z"):
        set_clock(moment)
        assert api.is_match("alice", alice[3])
    assert api.post_images("/identify", bob[3:4]).json()["match"]
    set_clock("2027-10-31T23:00Z")
    assert not api.is_match("alice", bob[3])
    api.with_key(create_key("enroll")).enroll("alice", alice[4:5], mode="add").raise_for_status()

    expected = [
        ("alice", "Alice", "2027-10-31", "2027-10-31T00:00:00+02:00", "2027-10-31T23:59:59+01:00", 2),
        ("bob", None, "2027-10-31", "2027-10-31T23:59:59+01:00", "2027-10-31T23:59:59+01:00", 1),
        ("alice", "Alice", "2027-10-30", "2027-10-30T23:59:59+02:00", "2027-10-30T23:59:59+02:00", 1),
        ("alice", "Alice", "2027-10-20", "2027-10-20T09:00:00+02:00", "2027-10-20T09:00:00+02:00", 1),
    ]
    berlin = {"timezone": "Europe/Berlin"}
    for limit in (1, 2, 100):
        assert list_rows(api, limit=limit, **berlin) == expected
    assert list_rows(api, since="2027-10-31", **berlin) == expected[:2]
    assert list_rows(api, since="2027-10-30", until="2027-10-30", **berlin) == expected[2:3]
    assert list_rows(api, user_id="bob", **berlin) == expected[1:2]
    assert (
        list_rows(api, user_id="nobody")
        == list_rows(api, since="9999-12-31")
        == list_rows(api, until="0001-01-01")
        == []
    )
    assert [(row[2], row[5]) for row in list_rows(api, user_id="alice")] == [
        ("2027-10-31", 1),
        ("2027-10-30", 2),
        ("2027-10-20", 1),
    ]
    assert list_rows(api.with_key(create_key("read", "--tenant", "acme"))) == []


@only_sqlite
def test_invalid_parameters_are_named(api):
    for name, value in (("timezone", "../UTC"), ("timezone", "Europe"), ("cursor", "2027-13-01/a"), ("since", "today")):
        for path in ("/attendance", "/attendance.csv"):
            response = api.get(path, **{name: value})
            assert get_error(response) == (422, "invalid_request")
            assert response.json()["detail"].startswith(name)


@only_sqlite
def test_the_csv_keeps_plain_integers_and_escapes_what_a_spreadsheet_would_change(api, set_clock, monkeypatch, alice):
    monkeypatch.setattr(attendance, "CSV_PAGE_SIZE", 2)
    names = {"007": '=HYPERLINK("x")', "1001": 'Zoë "Z", Jr.', "12345678901234567": "@x", "=1+1": "-1", "ann": "a;=1"}
    set_clock("2027-01-04T07:30:00.5Z")
    for user_id, name in names.items():
        api.enroll(user_id, alice[:3], name=name)
        assert api.is_match(user_id, alice[3])
    response = api.get("/attendance.csv", timezone="europe/berlin")
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    header, *rows = csv.reader(io.StringIO(response.content.decode()))
    assert header == ["\ufeffuser_id", "name", "date", "first_at", "last_at", "match_count"]
    assert {tuple(row[2:]) for row in rows} == {("2027-01-04", "2027-01-04 08:30:00", "2027-01-04 08:30:00", "1")}
    assert [row[:2] for row in rows] == [
        ["'007", '\'=HYPERLINK("x")'],
        ["1001", 'Zoë "Z", Jr.'],
        ["'12345678901234567", "'@x"],
        ["'=1+1", "'-1"],
        ["ann", "a;=1"],
    ]
    assert '"a;=1"' in response.text
