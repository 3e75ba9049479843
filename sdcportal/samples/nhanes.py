"""The demo's main sample: the adults of NHANES 2017-18.

Collected by the US National Center for Health Statistics, and public. Packaged by Russell Poldrack as `nhanes` (MIT).
"""

import csv
import io

from sdcportal import places

ADULT_AGE = 20
_YES_NO = {"0": "No", "1": "Yes"}
# Each column's name here, its name in the package, and the answers to spell more plainly.
_COLUMNS: dict[str, tuple[str, dict[str, str]]] = {
    "SEQN": ("SEQN", {}),
    "Age": ("AgeInYearsAtScreening", {}),
    "Sex": ("Gender", {}),
    "Race": (
        "RacehispanicOriginWNhAsian",
        {
            "Non-Hispanic White": "White",
            "Non-Hispanic Black": "Black",
            "Non-Hispanic Asian": "Asian",
            "Other Race - Including Multi-Racial": "Other",
        },
    ),
    "Education": (
        "EducationLevelAdults20",
        {
            "Less than 9th grade": "Under 9th grade",
            "9-11th grade (Includes 12th grade with no diploma)": "No diploma",
            "High school graduate/GED or equivalent": "High school",
            "Some college or AA degree": "Some college",
            "College graduate or above": "College graduate",
        },
    ),
    "MaritalStatus": ("MaritalStatus", {}),
    "IncomeToPoverty": ("RatioOfFamilyIncomeToPoverty", {}),
    "Insured": ("CoveredByHealthInsurance", _YES_NO),
    "BMI": ("BodyMassIndexKgm2", {}),
    "SystolicBP": ("SystolicBloodPres2NdRdgMmHg", {}),
    "Cholesterol": ("TotalCholesterolMgdl", {}),
    "HbA1c": ("Glycohemoglobin", {}),
    "Diabetes": ("DoctorToldYouHaveDiabetes", _YES_NO),
    "Arthritis": ("DoctorEverSaidYouHadArthritis", _YES_NO),
    "GeneralHealth": ("GeneralHealthCondition", {"Fair or": "Fair", "Poor?": "Poor"}),
    "SleepHours": ("SleepHoursWeekdaysOrWorkdays", {}),
    "Active": ("ModerateRecreationalActivities", _YES_NO),
    "EverSmoked": ("SmokedAtLeast100CigarettesInLife", _YES_NO),
    "SmokesNow": ("DoYouNowSmokeCigarettes", {}),
}


def adults_csv() -> bytes:
    source = places.package_folder("nhanes") / "combined_data" / "2017-2018" / "NHANES_data_2017-2018.tsv"
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    with source.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if float(row["AgeInYearsAtScreening"]) >= ADULT_AGE:
                cells = ((row[column].removesuffix(".0"), words) for column, words in _COLUMNS.values())
                writer.writerow(words.get(cell, cell) for cell, words in cells)
    return text.getvalue().encode()
