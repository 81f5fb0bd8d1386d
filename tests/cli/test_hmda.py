import zipfile

import pandas as pd
import pytest

from harness.errors import InputError
from harness.mortgages import hmda
from tests.support import cli

# Action, race, state's FIPS code and letters, county, and how many such rows.
ROWS = [
    (1, 3, 6, "CA", 37, 2), (2, 3, 6, "CA", 37, 1), (3, 3, 6, "CA", 1, 4), (6, 3, 6, "CA", 1, 3),
    (1, 5, 6, "CA", 37, 5), (7, 5, 6, "CA", 37, 1), (2, 5, 11, "DC", 1, 2), (4, 5, 6, "CA", 1, 7),
    (1, 2, 6, "CA", 1, 1), (3, 5, None, "NA", None, 1),
]  # fmt: skip
LAYOUTS = {
    "codes": (",", "action_taken", "applicant_race_1", "{:02d}"),
    "labels": (",", "action_taken", "applicant_race_1", "{}.0"),
    "2017 browser": (",", "action_type", "applicant_race_1", "{}"),
    "2018 browser": (",", "action_taken", "applicant_race-1", None),
    "2018 dynamic": ("|", "action_taken", "applicant_race_1", None),
}


def write(path, layout):
    separator, action, race, fips = LAYOUTS[layout]
    records = []
    for act, code, number, letters, county, repeats in ROWS:
        if fips:
            place = {
                "state_code": number and fips.format(number),
                "county_code": county,
                "agency_code": 5,
                "respondent_id": "66751",
            }
        else:
            place = {
                "state_code": letters,
                "county_code": f"{number:02d}{county:03d}" if number else "NA",
                "lei": "ABC1",
            }
        records += [
            {
                "name": "Bank, N.A.",
                action: act,
                race: 22 if code == 2 and not fips else code,
                **place,
            }
        ] * repeats
    pd.DataFrame(records).to_csv(path, sep=separator, index=False, quoting=int(layout == "labels"))
    return str(path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(tmp_path, layout):
    path = write(tmp_path / "loans.csv", layout)

    def counts(by="state", races=("black", "white"), definition="usual"):
        table, left_out = hmda.count(path, by, list(races), definition)
        assert table["n"].sum() + left_out.total() == sum(row[-1] for row in ROWS)
        return table.to_numpy().tolist()

    assert counts() == [["CA", 0, 3, 7], ["CA", 1, 5, 5], ["DC", 1, 2, 2]]
    assert counts(definition="study") == [["CA", 0, 4, 8], ["CA", 1, 0, 1]]
    assert counts("county")[:2] == [["06001", 0, 0, 4], ["06037", 0, 3, 3]]
    assert counts("lender")[1][1:] == [1, 7, 8]
    assert counts(races=("asian", "black")) == [["CA", 0, 1, 1], ["CA", 1, 3, 7]]


def test_a_glob_of_plain_and_zipped_files(tmp_path):
    write(tmp_path / "loans_1.csv", "codes")
    with zipfile.ZipFile(tmp_path / "loans_2.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(write(tmp_path / "inner.txt", "2018 dynamic"), "inner.txt")
    done = cli("task=count_hmda", "hmda.files=loans_*", "hydra.run.dir=out", cwd=tmp_path)
    assert "Left out 22 rows: the action is neither" in done.stdout, done.stderr
    assert (
        tmp_path / "out/counts.csv"
    ).read_text() == "state,white,r,n\nCA,0,6,14\nCA,1,10,10\nDC,1,4,4\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no action_taken"),
        ("action_taken,applicant_race_1,state_code\n1,3\n", "cannot be read"),
    ],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        hmda.count(str(tmp_path / "x.csv"), "state", ["black", "white"], "usual")
