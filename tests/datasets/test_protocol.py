import unicodedata

import pytest

from service.datasets.protocol import CaptureSession, Protocol, read_protocol, split_directory
from service.errors import SetupError

CLEAN = "person,sitting,role,file\nSánchez,may,enroll,a/1.jpg\nSánchez,june,probe,a/2.jpg\n007,,probe,b/1.jpg\n"
CSV_VARIANTS = {
    "clean": CLEAN,
    "Excel's UTF-8": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "a title and empty rows": "Door trial, May,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "quotes and spaces": CLEAN.replace(",a/1.jpg", ', "a/1.jpg"').replace("probe", " probe "),
    "capitals": CLEAN.replace("person", "Person").replace("enroll", "ENROLL"),
    "Windows paths": CLEAN.replace("/", "\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "a repeated header": CLEAN + CLEAN,
    "a repeated row": CLEAN + "007,,probe,b/1.jpg\n",
}


def parse_protocol(directory, text, encoding="utf-8"):
    (directory / "protocol.csv").write_bytes(text.encode(encoding))
    return read_protocol(directory / "protocol.csv")


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_a_protocol_reads_the_same_however_it_was_saved(tmp_path, variant):
    assert parse_protocol(tmp_path, CSV_VARIANTS[variant]) == Protocol(
        users={CaptureSession("Sánchez", "may"): [tmp_path / "a/1.jpg"]},
        probes=[
            (CaptureSession("Sánchez", "june"), tmp_path / "a/2.jpg"),
            (CaptureSession("007"), tmp_path / "b/1.jpg"),
        ],
    )


def test_columns_come_in_any_order_and_capture_sessions_are_optional(tmp_path):
    protocol = parse_protocol(tmp_path, 'file,note,role,person\n1.jpg,,enroll,"Lee, Ann"\n2.jpg,dark,probe,Bob')
    assert protocol == Protocol(
        {CaptureSession("Lee, Ann"): [tmp_path / "1.jpg"]}, [(CaptureSession("Bob"), tmp_path / "2.jpg")]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row names the columns"),
        (CLEAN.replace("file", "file,file"), "could both be the file"),
        (CLEAN.replace("enroll", "train"), "line 2 has the role 'train'"),
        (CLEAN.replace("007", ""), "line 4 has no person"),
        (CLEAN.replace("007", "Bond, James"), "line 4 has more cells"),
        (CLEAN.replace("b/1", "a/1"), "line 4 gives a/1.jpg to '007', but it shows 'Sánchez'"),
        (CLEAN.replace("007", "sánchez"), "line 4 has 'sánchez' after 'Sánchez'"),
        *(
            (CLEAN.replace("007", f"Sán{invisible}chez"), "Remove the invisible")
            for invisible in "\u200b\xad\ufe0f\u3164"
        ),
        (CLEAN.replace("june", "may\u200e"), r"line 3 has 'may\\u200e' after 'may'"),
        (CLEAN.replace("007", "1.23E+11"), "line 4 has 1.23E.11, a number that lost digits"),
        (CLEAN.replace("b/1.jpg", ""), "line 4 has no file"),
        (CLEAN.replace("a/2", "a/1"), "'1.jpg' would be compared with its own enrollment"),
        (CLEAN.replace("enroll", "probe"), "Nobody is enrolled"),
        (CLEAN.replace("probe", "enroll"), "has no probes"),
        (CLEAN.replace("007", "Sánchez"), "at least two people"),
    ],
)
def test_a_faulty_protocol_is_explained(tmp_path, text, message):
    with pytest.raises(SetupError, match=message):
        parse_protocol(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_rejected_with_the_remedy(tmp_path, encoding):
    with pytest.raises(SetupError, match="CSV UTF-8"):
        parse_protocol(tmp_path, CLEAN, encoding)


def test_a_directory_enrolls_the_first_photos_and_always_leaves_a_probe(tmp_path):
    for person, count in {"ann": 5, "bob": 2, "cy": 1}.items():
        (tmp_path / person).mkdir()
        for number in range(count):
            (tmp_path / person / f"{person}{number}").touch()
    protocol = split_directory(tmp_path, 3)
    assert [[path.name for path in paths] for paths in protocol.users.values()] == [["ann0", "ann1", "ann2"], ["bob0"]]
    assert [path.name for _, path in protocol.probes] == ["ann3", "ann4", "bob1", "cy0"]
