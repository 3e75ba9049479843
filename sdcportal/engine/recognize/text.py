"""Identifiers in a column of words: people's names, contact details, written dates and coded record numbers."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from sdcportal.engine.recognize.cells import MIN_RECORDS, Cells
from sdcportal.engine.recognize.vocabulary import CLINICAL, CODE, DEMOGRAPHIC, REGION

MIN_TYPED_ANSWERS = 10


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These lists can be short, since only a share of a column has to match.
GIVEN_NAMES = _set("""
    aaron abdul abigail adam ahmed aisha alan albert alejandro alex alexander alexis ali alice alicia amanda amelia
    amina amit amy ana andrea andrew angela ann anna anne anthony antonio arthur ashley barbara ben benjamin beth betty
    beverly bill bob bonnie brandon brenda brian brittany bruce bryan carl carlos carmen carol caroline carolyn
    catherine charles cheryl chloe chris christina christine christopher claire craig cynthia daniel danielle dave david
    deborah debra denise dennis diana diane diego donald donna doris dorothy douglas dylan edward elena elijah elizabeth
    ellen emily emma eric erin ethan eugene eva evelyn fatima fernando frances francisco frank fred gabriel gary george
    gerald gloria gregory hannah hans harold harry hassan heather helen henry hiroshi ian ibrahim irene isabel isabella
    ivan jack jacob jacqueline james jamie jane janet janice jason javier jean jeffrey jennifer jeremy jerry jesse
    jessica jim joan joe john jonathan jorge jose joseph joshua joyce juan judith judy julia julie justin karen kate
    katherine kathleen kathryn kayla keith kelly kenneth kevin kimberly kyle larry laura lauren lawrence leo liam linda
    lisa logan lori louis lucas lucy luis luke manuel margaret maria marie marilyn mario martha mary matthew megan mei
    melissa mia michael michelle miguel mike mohamed mohammed monica muhammad nancy natalie nathan nicholas nicole noah
    olga oliver olivia omar oscar pamela patricia patrick paul paula pedro peter philip pierre priya rachel rahul raj
    ralph randy raymond rebecca ricardo richard rita robert roberto roger ronald rosa roy russell ruth ryan sam samantha
    samuel sandra sara sarah scott sean sharon shirley simon sofia sophia sophie stephanie stephen steve steven sue
    susan teresa terry theresa thomas tim timothy tina todd tom tony tyler victor vincent walter wayne wei wendy william
    willie yuki yusuf zachary zoe
""")
SURNAMES = _set("""
    adams allen alvarez anderson bailey baker barnes bennett brooks bryant butler campbell carter castillo castro chavez
    chen choi clark cohen coleman collins cooper cox cruz davies davis diaz edwards ellis evans fernandez fischer fisher
    flores foster garcia gibson gomez gonzales gonzalez graham griffin gupta gutierrez hamilton harris harrison hayes
    henderson hernandez howard huang hughes jackson jenkins jimenez johnson jones khan kim kowalski kumar lee lewis li
    liu lopez marshall martin martinez mcdonald medina mendoza meyer miller mitchell moore morales moreno morgan morris
    muller murphy murray myers nelson nguyen novak obrien okafor olson ortiz owens parker patel patterson perez perry
    peterson phillips powell ramirez ramos reed reyes reynolds richardson rivera roberts robinson rodriguez rogers
    romero ross rossi ruiz sanchez sanders santos sato schmidt schneider shah sharma silva simmons singh smith stewart
    sullivan suzuki tanaka taylor thompson torres tran turner vargas vasquez wagner walker wallace wang watson weber
    williams wilson wong wright wu yang zhang
""")
REGIONS = _set("""
    alabama alaska arizona arkansas california colorado connecticut delaware columbia florida georgia hawaii idaho
    illinois indiana iowa kansas kentucky louisiana maine maryland massachusetts michigan minnesota mississippi missouri
    montana nebraska nevada hampshire jersey york carolina dakota ohio oklahoma oregon pennsylvania rhode tennessee
    texas utah vermont virginia washington wisconsin wyoming ontario quebec alberta manitoba queensland england scotland
    wales afghanistan albania algeria angola argentina armenia australia austria azerbaijan bangladesh belarus belgium
    benin bolivia bosnia botswana brazil bulgaria burkina burundi cambodia cameroon canada chad chile china colombia
    congo costa croatia cuba cyprus czech czechia denmark dominican ecuador egypt salvador eritrea estonia ethiopia fiji
    finland france gabon gambia germany ghana greece guatemala guinea guyana haiti honduras hungary iceland india
    indonesia iran iraq ireland israel italy jamaica japan jordan kazakhstan kenya korea kuwait laos latvia lebanon
    liberia libya lithuania luxembourg madagascar malawi malaysia mali malta mexico moldova mongolia morocco mozambique
    myanmar namibia nepal netherlands zealand nicaragua niger nigeria norway oman pakistan panama paraguay peru
    philippines poland portugal puerto qatar romania russia rwanda saudi senegal serbia singapore slovakia slovenia
    somalia spain lanka sudan sweden switzerland syria taiwan tanzania thailand togo trinidad tunisia turkey uganda
    ukraine kingdom states usa uruguay uzbekistan venezuela vietnam yemen zambia zimbabwe africa asia europe america
""")
STATE_CODE = re.compile(
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|P[AR]|RI|S[CD]|T[NX]|UT|V[AT]|W[AIVY]"
)
ORDINARY_WORDS = _set("""
    a and at by for from in no non not of on or the to with without yes none other others unknown missing refused never
    always often sometimes rarely very some more less most high low medium mild moderate severe good fair poor excellent
    strongly agree disagree neutral normal positive negative left right upper lower north south east west central new
    old first second third full part time only both all any type group class level stage grade day week month year daily
    male female white black asian hispanic native american indian pacific mixed married single widowed divorced partner
    spouse child parent friend family home house private public general local national health care medical clinic
    hospital center centre unit service services school college degree university work self retired student control
    placebo active standard usual treatment therapy surgery test acute chronic disease disorder syndrome failure injury
    infection cancer tumor tumour pain fever cough rash nausea fatigue headache dizziness vomiting diarrhea diarrhoea
    asthma diabetes stroke gout migraine obesity epilepsy dementia anxiety depression pneumonia influenza sepsis malaria
    lupus eczema angina ulcer hernia fracture attack arrest heart lung liver kidney renal brain breast colon prostate
    skin bone blood bladder stomach ovary pancreas thyroid cervix rectum head neck back chest knee hip hand foot eye
    cell aspirin insulin metformin warfarin heparin digoxin morphine codeine paracetamol acetaminophen ibuprofen
    naproxen tramadol gabapentin lithium vitamin acid sodium oral tablet tylenol advil lipitor prozac zoloft xanax
    nexium lasix nurse doctor teacher driver farmer manager worker clerk engineer lawyer cleaner cook chef plumber
    carpenter builder painter waiter cashier soldier officer mechanic labourer laborer analyst designer developer
    programmer writer guard sales police pilot architect secretary welder butcher tailor miner porter nanny judge actor
    editor director operator english spanish french german arabic russian hindi korean italian polish catholic
    protestant muslim jewish hindu urban rural suburban city town village large small inner red green blue yellow orange
    apple bread rice milk fish meat chicken water tea coffee car bus train football tennis
    arbor breech
""")
ORDINARY_ENDING = re.compile(
    r"\w{2,}(itis|osis|iasis|a?emia|[cnhlit]oma|pathy|algia|plegia|penia|uria|rrh?o?ea|pnea|ectomy|otomy|plasty|scopy"
    r"|ology|mab|nib|pril|sartan|olol|statin|azole|cillin|mycin|cycline|floxacin|dipine|oxetine|azepam|platin|taxel"
    r"|rubicin|[ia]sone|olone|thiazide|semide|gliptin|parin|triptan|profen|codone|vir|tion|sion|ment|ness|ity|ism"
    r"|ician|[gcpnmt]ist|tant|ical|ious|eous|ative|ology|ics|ing|ese|ship|ance|ency|ular|tory|ized|ated)s?"
)

MAX_SEARCHED = 20_000
"""A column with more different answers than this is free text or an id, and a sample of them shows which."""
MAX_ORDINARY_SHARE = 0.2

_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
PERSONAL_CONTACTS = {
    "e-mail addresses": re.compile(r"[\w.+-]@[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[A-Za-z]{2,}"),
    "Social Security numbers": re.compile(r"(?<![\d-])\d{3}[- ]\d{2}[- ]\d{4}(?![\d-])"),
    "phone numbers": re.compile(
        r"(?<![\d.])(?:\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}(?!\d)|(?<![\w+])\+\d(?:[ ()-]{0,2}\d){8,13}(?!\d)"
        r"|(?<![\d.,-])0\d{2,4} \d{3,4} ?\d{3,4}(?!\d)"
        # Seven digits, unless they read as a range such as 500-1000.
        r"|(?<![\d.,$-])[2-9]\d\d-(?!\d\d(?:[05]0|[49]9))\d{4}(?![\d-])"
        r"|(?i:\b(?:call|ring|phone|tel|cell|mobile|text)\b)\D{0,30}\d{7,11}(?!\d)"
    ),
}
_CONTACTS = PERSONAL_CONTACTS | {
    "web addresses": re.compile(r"(?:https?://|\bwww\.)\w"),
    "IP addresses": re.compile(
        rf"(?<![\d.])(?=\d\d)(?:{_OCTET}\.){{3}}{_OCTET}(?![\d.])|^(?:[0-9a-f]{{0,4}}:){{4,7}}[0-9a-f]{{1,4}}$", re.I
    ),
    "street addresses": re.compile(
        r"\b\d{1,5}[A-Za-z]? (?:[A-Z0-9][\w.]{0,20} ){1,3}(?i:st|ave|rd|blvd|ln|hwy)\b"
        r"|(?i:\b\d{1,5} (?:(?!(?:on|the|in|of|to|a)\b)[a-z]{1,20} ){1,2}(?:street|avenue|road|lane|boulevard)\b)"
        r"|\b\d{2,5} (?:[A-Z]\w{1,20} ){1,3}(?:Drive|DRIVE|Dr|Ct|Court|Way|Pl|Place|Terrace)\b|(?i:\bp\.? ?o\.? box \d)"
    ),
}
PLACES = {
    "ZIP+4 codes": re.compile(r"\d{5}-\d{4}"),
    "postcodes": re.compile(r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d"),
    "coordinates": re.compile(r"(POINT ?)?\(?-?\d{1,3}\.\d{3,}[,; ] ?-?\d{1,3}\.\d{3,}( [-\d.]+){0,2}\)?"),
    "counties": re.compile(r"(?!(in|out|other|same|this|another)\b).{2,40} (county|parish)(,? \w+| \(\d+\))?", re.I),
}

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YYYY, _MM, _DD = r"(?:1[89]|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_NTH = _DD + "(?:st|nd|rd|th)?"
_FULL_DATE = (
    rf"{_YYYY}[-/.]{_MM}[-/.]{_DD}|{_DD}[-/.]{_DD}[-/.]{_YYYY}|{_NTH}[-/ ]?(?:of )?{_MONTH}[-/, ]{{0,2}}{_YYYY}"
    rf"|{_MONTH}[- ]{_NTH}[-, ] ?{_YYYY}"
)
_DATE_IN_TEXT = re.compile(rf"(?<!\w)(?:{_FULL_DATE})(?!\d)", re.I)
_DATE = re.compile(
    rf"(?:{_FULL_DATE}|{_DD}([-/.]){_DD}\1\d\d|\d\d([-/]){_MM}\2{_DD}|{_DD}[-/ ]?{_MONTH}[-/ ]?\d\d"
    rf"|{_YYYY}(?:[-/m]{_MM}|[-/, ]{{0,3}}{_MONTH}(?:[-/ ]?{_DD})?|[- ]?q[1-4]|-?w\d\d)"
    rf"(?:-(?:unk?|uk|xx|-))?|{_MM}[-/]{_YYYY}"
    rf"|q[1-4][- ]{_YYYY}|(?:unk?|uk)?[- ]?{_MONTH}[-/, ']{{0,2}}(?:{_YYYY}|\d\d|{_NTH})|{_NTH}[- ]{_MONTH}"
    rf"|{_YYYY} {_MM} {_DD}|{_DD} {_DD} {_YYYY}"
    rf"|{_YYYY}年{_MM}月(?:{_DD}日)?|{_DD}\.? [^\W\d]{{3,10}}\.? {_YYYY})(?:[ T:]\d\d?:.*)?",
    re.I,
)
_TWO_YEARS = re.compile(r"\d\d(\d\d)[-/](\d\d)")
_MONTH_WITH_PART = re.compile(r"(?:0[1-9]|1[0-2])[-/]\d\d|\d\d[-/](?:0[1-9]|1[0-2])")
"""With a day or a short year. A few such answers can be ranges or visual acuities."""
_MONTH_NAME = re.compile(_MONTH, re.I)

_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_NAME_SHAPE = re.compile(r"(?:[^\W\d_]{1,25}(?:[.,]{1,2} ?|[ '’_-]|$)){1,5}")
_CAPITALISED_PAIR = re.compile(r"\b(?=([A-ZÀ-Þ][a-zß-ÿ]{1,25}) ([A-ZÀ-Þ][a-zß-ÿ]{1,25})\b)")
_TITLE = re.compile(r"\b(?:Dr|Mr|Mrs|Ms|Miss|Prof)\.? (?!Pepper)([A-Z][a-z]+)")
_EPONYM = re.compile(r"\b(?:syndrome|disease|disorder|palsy|lymphoma|sarcoma|scale|test|score|procedure)\b", re.I)

_PREFIXED = re.compile(r"([A-Za-z#]{1,8})[-_ ./]?(\d[\d_/-]{0,20})[A-Za-z]?")
_COUNTED = {"day", "week", "wk", "month", "year", "visit", "cycle", "wave", "item", "q", "age", "rs", "chr", "t"}
_DIGIT_GROUPS = re.compile(r"(?=(?:\D*\d){5})[A-Z]{0,6}\d*(?:[-_/][A-Z]{0,4}\d+){1,5}")
_RANGE = re.compile(r"\d*0-\d*[09]|\d*1-\d*0|\d*5-\d*9")
_TOKEN = re.compile(r"(?=(?:\D*\d){2})(?=.*\d[A-Za-z]+\d)[\w:{}-]{8,80}|\d{16,80}")


def contact_details(cells: Cells) -> str | None:
    """The kind of contact details found in any one cell, since even one identifies somebody."""
    return found_in(_searched(cells), _CONTACTS)


def found_in(texts: Iterable[str], patterns: dict[str, re.Pattern[str]]) -> str | None:
    possible = "\n".join(text for text in texts if not text.replace(" ", "").isalpha())
    return next((what for what, pattern in patterns.items() if pattern.search(possible)), None)


def written_places(cells: Cells) -> str | None:
    return next((what for what, pattern in PLACES.items() if cells.share(pattern) > 0.5), None)


def are_written_dates(answers: list[str]) -> bool:
    dates = [answer for answer in answers if _DATE.fullmatch(answer.strip())]
    # 2009-10 and 2011-12 can be survey cycles or school years.
    spans = (_TWO_YEARS.fullmatch(date) for date in dates)
    return len(dates) > len(answers) / 2 and not all(span and int(span[2]) == int(span[1]) + 1 for span in spans)


def has_dates(cells: Cells) -> bool:
    """Dates, the names of months, or a date in any one answer."""
    if are_written_dates(cells.sample) or (len(cells.sample) > 2 and cells.share(_MONTH_NAME) > 0.7):
        return True
    if len(cells.sample) > 12 and cells.share(_MONTH_WITH_PART) > 0.9:
        return True
    return bool(_DATE_IN_TEXT.search("\n".join(answer for answer in _searched(cells) if cells.answers[answer] < 5)))


def are_names(cells: Cells) -> bool:
    """Whether the answers are common names, or many distinct words that are not ordinary vocabulary."""
    shaped = [answer for answer in cells.sample if len(answer) < 60 and _NAME_SHAPE.fullmatch(answer)]
    if len(shaped) < max(3, 0.6 * len(cells.sample)):
        return False
    parts = [_WORD.findall(answer.casefold()) for answer in shaped]
    ordinary = np.mean([any(map(_is_ordinary, each)) for each in parts])
    common = np.mean([any(word in GIVEN_NAMES or word in SURNAMES for word in each) for each in parts])
    if common >= 0.25 and common > ordinary:
        return True
    if ordinary >= MAX_ORDINARY_SHARE or np.median([len(answer) for answer in shaped]) < 4:
        return False
    if any(cells.mentions(pattern) for pattern in (CODE, DEMOGRAPHIC, REGION)):
        return False
    distinct, answered = len(cells.answers), sum(cells.answers.values())
    if np.mean([all(word[0].isupper() for word in answer.split()) for answer in shaped]) < 0.8:
        return distinct >= 10 and distinct >= 0.5 * answered
    if np.mean([len(each) > 1 for each in parts]) > 0.8:
        return distinct >= 8 or distinct >= 0.5 * answered
    if cells.mentions(CLINICAL):
        return distinct >= 10 and distinct >= 0.5 * answered
    return distinct >= 60 or (distinct >= 10 and distinct >= 0.2 * answered)


def mention_names(cells: Cells) -> bool:
    """Names among other answers, as in a column of write-ins."""
    unusual, ordinary = 0, 0
    for answer in _searched(cells):
        if cells.answers[answer] > 4 or _EPONYM.search(answer):
            # Where common answers are capitalised too, capitals mean little.
            ordinary += bool(_CAPITALISED_PAIR.search(answer))
            continue
        if any(not _is_ordinary(name.casefold()) for name in _TITLE.findall(answer)):
            return True
        pairs = [(first.casefold(), last.casefold()) for first, last in _CAPITALISED_PAIR.findall(answer)]
        names = [pair for pair in pairs if not any(map(_is_ordinary, pair))]
        if any(first in GIVEN_NAMES for first, _ in names):
            return True
        unusual, ordinary = unusual + bool(names), ordinary + bool(pairs and not names)
    return unusual >= 3 and unusual > 2 * ordinary


def are_coded_numbers(cells: Cells) -> bool:
    """Record numbers such as P-0042, 01-701-1015 or a hash, whether or not they repeat."""
    if len(cells.answers) < 13:
        return False
    if cells.share(_TOKEN) > 0.7:
        return True
    if len(cells.answers) < MIN_RECORDS or cells.mentions(CODE):
        return False
    if cells.share(_DIGIT_GROUPS) > 0.9 and cells.share(_RANGE) < 0.5:
        return True
    found = [match for answer in cells.sample if (match := _PREFIXED.fullmatch(answer))]
    prefixes = Counter(match[1].casefold() for match in found)
    if len(found) < 0.9 * len(cells.sample) or any(prefix in _COUNTED for prefix in prefixes):
        return False
    digits = np.median([len(match[2]) for match in found])
    if cells.nearly_unique or digits > 4:
        return True
    # Few values with many records each, such as 20 areas of 100, are categories and not ids.
    if sum(cells.answers.values()) > len(cells.answers) ** 2:
        return False
    # ICD codes are a letter and up to four digits too, but have many letters and leave gaps.
    numbers = [int(re.sub(r"\D", "", match[2])) for match in found]
    packed = max(numbers) - min(numbers) < 1.5 * len(cells.answers)
    return len(prefixes) <= 3 and (packed or (digits > 2 and (digits > 3 or max(map(len, prefixes)) > 1)))


def are_regions(cells: Cells) -> bool:
    named = [any(word in REGIONS for word in _WORD.findall(answer.casefold())) for answer in cells.sample]
    return (len(named) > 1 and bool(np.mean(named) > 0.6)) or (len(named) > 4 and cells.share(STATE_CODE) > 0.9)


def are_typed_freely(cells: Cells) -> bool:
    """Whether the answers were typed in, as under "Other, please specify": many are phrases that one person gave."""
    once = [answer for answer, count in cells.answers.items() if count == 1]
    phrases = sum(" " in answer.strip() for answer in once)
    return len(once) >= max(MIN_TYPED_ANSWERS, len(cells.present) / 4) and phrases >= len(once) / 3


def are_ordinary_words(cells: Cells) -> bool:
    ordinary = [any(map(_is_ordinary, _WORD.findall(answer.casefold()))) for answer in cells.sample]
    return bool(ordinary) and bool(np.mean(ordinary) > 0.5)


def _is_ordinary(word: str) -> bool:
    if word in GIVEN_NAMES or word in SURNAMES or len(word) == 1:
        return False
    return word in ORDINARY_WORDS or word in REGIONS or bool(ORDINARY_ENDING.fullmatch(word))


def _searched(cells: Cells) -> list[str]:
    return list(cells.answers)[:: 1 + len(cells.answers) // MAX_SEARCHED]
