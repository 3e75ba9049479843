"""What the words in a variable's name or label say about it. The patterns are matched against `split_words`."""

import re


def split_words(text: str) -> str:
    """Lower-case words, split at capitals, digits and punctuation: "ptFirstName2" is "pt first name 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", text)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(r"\b(?:" + "|".join(phrases) + r")\b")


# People and their numbers

_PERSON = (
    "first|last|middle|full|given|family|maiden|sur|fore|nick|f|l|m|pt|pat|patient|participant|subject|respondent|"
    "mothers?|fathers?|parents?|spouses?|childs?|contact|guardian|kin|doctor|physician|provider|interviewer|user|"
    "your|person|client|student|enumerator|head|hhh|carer|caregiver|nurse|surgeon|resp|hh"
)
PERSON_NAME = any_of(
    f"(?:{_PERSON})(?: s)? ?(?:name|nm)s?",
    r"^names?(?: \d+)?$",
    "initials|(?:first|middle|last) initial",
    f"name (?:of )?(?:the )?(?:{_PERSON})",
)
NAME_PART = any_of("^(?:first|last|middle|given|family|maiden|nok|next of kin|nom|nombre|apellido|interviewer)$")
_NUMBER = "(?:no|nr|num|nbr|numb|number|id|key|code|identifier)"
_SUBJECT = (
    "u?subj(?:ect)?|sub|pat(?:ient)?|pt|part(?:icipant)?|resp(?:ondent)?|pers(?:on)?|indiv(?:idual)?|ind|pupil|"
    "student|employee|client|member|bene(?:ficiary)?|rand|study|record|case|woman|child|worker|volunteer"
)
PERSON_ID = any_of(
    f"(?:{_SUBJECT}) ?{_NUMBER}$",
    f"^id ?(?:{_SUBJECT}|{_NUMBER})?$",
    "^(?:[psu]id|mrn|seqn|ssn|nr|idx|eid|newid|pidp)$",
    "medical record (?:no|num|number)",
    "unique subject identifier",
    "respondent sequence number",
)
PERSON = any_of("^(?:u?subj(?:ect)?|sub|pat(?:ient)?|pt|participant|respondent|person|indiv(?:idual)?|volunteer)$")
UNIT = any_of(
    "^(?:case|child|kid|baby|infant|student|pupil|woman|worker|mother|mom|family|fam|household|hh|couple|pair|twin|"
    "litter|seq|seqnum|recno|obs|no|num|number|serial|record|row|rownames|index|ref|reference|chart|code|key|"
    "unnamed 0|member|enrollee|accession)$"
)
_NUMBERED = (
    "record|chart|account|acct|member|policy|insurance|medicare|medicaid|beneficiary|plan|licen[cs]e|certificate|"
    "passport|serial|device|plate|vehicle|accession|specimen|case|patient|subject|participant|encounter|claim|nhs|"
    "respondent|pupil|student|employee|hosp(?:ital)?|registration|randomi[sz]ation|screening|household|hh|family"
)
# Words that only happen to end in "id".
_NO_ID = r"(?!\w*(?:oid|aid|lipid|acid|valid|fluid|covid|otid|morbid|rapid|solid|liquid|gravid|mid|kid|grid|brid)\b)"
RECORD_NUMBER = any_of(
    "mrn|vin|npi|uuid|guid|seqn|barcode|identifier|ssn|imei|idn(?:o|r|um|umber)",
    f"soc(?:ial)? ?sec(?:urity)? ?{_NUMBER}|^social security$",
    f"(?:{_NUMBERED}) ?(?:no|nr|num|nbr|number|id|key)",
    rf"(?!(?:did|bid|tid|qid|lid|vid|david|avoid|humid)\b){_NO_ID}\w*id",
)
NUMBERED = any_of(r"(?:nr|no|num|nbr|number)$", r"(?:sch(?:ool)?|class|hh|fam|pat|subj?)id\w*")
BIOMETRIC = any_of("photo(?:graph)?", "fingerprints?", "voiceprint", "signature")
CONTACT = any_of(
    "e ?mail(?:addr(?:ess)?)?",
    "(?:tele|cell|home|work)?phone(?:no|num|number)?|tel|fax|^mobile(?: no| number)?$",
    "url|website|ip ?addr(?:ess)?|^ip$|mac address",
    "addr(?:ess)?|street|apt|po box",
)

# Places

ZIP3 = any_of("(?:zip|postal)(?: ?code)? 3", "(?:3|three) digits? (?:of )?(?:the )?zip", "zip prefix")
SMALL_PLACE = any_of(
    r"\w*zip(?:code|cd)?|post(?:al)? ?code|zcta",
    r"county\w*|cnty\w*|parish|borough|precinct|vill(?:age)?(?: ?(?:num|no|id|code))?|township|municipality",
    "neighbou?rhood (?:name|code)",
    r"(?:census ?)?tract(?: ?(?:id|fips|code|ce|\d+))*$|^tract|census ?(?:tract|block)|block ?(?:group|grp)|blk ?grp",
    "geoid|fips(?: ?code)?|geocode|lsoa|msoa|puma|cbg",
)
TOWN = any_of("city|town|hometown|suburb|^neighbou?rhood$")
HOME = any_of("(?:home|res|resid(?:ence)?|lives?(?: in| at)?|loc|locality|mail(?:ing)?|postal|geo)(?: code)?$")
ORGAN_TRACT = any_of("urinary|respiratory|genital|gi|gastro\\w+|biliary|digestive|outflow")
COORDINATE = any_of("lat(?:itude)?|lon(?:gitude)?|lng|^long$|gps|geopoint|easting|northing|[xy] ?coord\\w*")
STATE = any_of(r"^(?:us |res |home )?state(?: ?(?:fips?|code|name|abb\w*|res\w*|\d+))*$|state of|statefip|dx state")
REGION = any_of(
    STATE.pattern,
    r"region\w*|country\w*|cntry|province|district|division|urban\w*|rural\w*|metro\w*|s?msa|residence|birthplace",
    "^(?:north|south|east|west|north ?(?:east|west|cen\\w*)|south ?(?:east|west)|mid ?west)$",
)
FACILITY = any_of(
    r"site(?: ?(?:id|no|name|code))?$|cent(?:er|re)|(?:hosp(?:ital)?|clinic|school)(?: ?(?:name|code|id))?$",
    "facility|^inst(?:itution)?$",
)
BODY_SITE = any_of(
    r"(?:primary|tumou?r|cancer|disease|anatomic\w*|body|injection|infection|biopsy|surgical|met\w*|lesion) site",
    "site (?:recode|of)|lung|breast|colon|prostate|liver|skin|head|neck|trunk|arm|leg|stomach|ovary|brain|bone",
)

# Times

_EVENT = (
    "birth|brth|born|bth|dob|dod|death|dth|died|adm|admit|admitted|admission|disch|discharge|dis|dx|diag|diagnosis|"
    "diagnosed|onset|visit|interview|intv|int|exam|survey|enroll?(?:ed|ment)?|entry|exit|rand|"
    "randomi[sz]ed|randomi[sz]ation|surgery|surg|op|procedure|delivery|event|start|end|stop|consent|screen|screening|"
    "contact|service|test|sample|collection|vaccination|vax|transplant|relapse|injury|arrival|date|lmp|marriage|index"
)
EVENT = any_of(_EVENT, "(?:at|on|when)$", "last ?(?:seen|alive|fu|visit)|seen|censor(?:ed)?")
DATE = any_of(
    "do[bd]|birthday|bday|dates?|datetime|timestamp|fecha|datum|cmc",
    r"(?!(?:up|candi|vali|man|se|consoli|accommo)date\b)\w+date",
    rf"date(?:{_EVENT}|of\w+)|(?:{_EVENT})?(?:dt|dtc|dtm|dttm)",
)


def _part_of_a_date(part: str) -> re.Pattern[str]:
    return any_of(
        f"(?:{_EVENT}) ?(?:{part})",
        f"(?:{part})(?: ?of)?(?: (?:the|your|first|last|initial|hospital))* ?(?:{_EVENT})",
        f"(?:what|which|calendar) (?:{part})",
    )


MONTH = any_of(_part_of_a_date("month|mon|mo|mm|mth|mnth|m").pattern, "^mob$")
DAY = any_of(_part_of_a_date("day|dy|dd|da|d").pattern, "day of (?:the )?(?:month|year)|doy")
WEEK = any_of(_part_of_a_date("week").pattern, "week of (?:the )?year|(?:epi|iso|mmwr) ?week")
BARE_MONTH = any_of(r"(?:month|mnth|mth)(?: \d+)?$|^(?:mon|mo|mm)$")
ANY_MONTH = any_of(r"\w*(?:month|mnth)(?!s|ly)\w*|mo|mon|mth|mes")
CALENDAR = any_of("year|yr|month|week|day|wave|period")
BARE_DAY = any_of(r"day(?: \d+)?$|^dy$|dd$")
DURATION = any_of(
    r"days|weeks|months|years|yrs|hours|hrs|minutes|mins|seconds|secs|duration|since|elapsed|los|stay|futime|tenure",
    r"surv\w*|follow ?up|fu|fup|time to|tte|ttp|os|pfs|dfs|rfs|efs|delay|lag|interval|wait\w*|per|ago|past|relative",
    r"^[a-z]{0,4}time(?: ?\d+)?$|study day|latency|rt|time (?:at risk|on|in|until|from)|^t 2 \w+",
)
YEAR = any_of(r"\w*year\w*|\w*yr|yr\w*|yyyy|yy|yo[bd]|wave|cohort|born")
BIRTH = any_of(
    r"birth\w*|brth\w*|\w*(?<!new)born|dob\w*|yob|b ?(?:year|yr|date|day)|(?:year|yr|date) ?(?:of ?)?birth|yrbrn"
)
DEATH = any_of(r"death\w*|dth\w*|died|dod|yod")
AGE = any_of(
    r"age(?!n[tcd]|usia)\w*", "(?:mom|mother|dad|father|pat|pt|dx|cur|hus|wife|h|m|f)age|years old|how old|edad"
)
AGE_UNITS = {
    12.0: any_of("(?:age ?|in )(?:months?|mos?|mths?|mn)|(?:months?|mos)(?:$| old| of age)"),
    365.25 / 7: any_of("(?:age ?|in )(?:weeks?|wks?)|(?:weeks|wks)(?:$| old| of age)"),
    365.25: any_of("(?:age ?|in )days?|days(?:$| old| of age)"),
}
"""By how many there are in a year."""
SQUARED = any_of("squared?|(?:age)?sqr?|age 2$")
NOT_YEARS = any_of("gestational", *(unit.pattern for unit in AGE_UNITS.values()))

# Everything else

CORE = any_of(AGE.pattern, r"sex|gender|race\w*|ethnic\w*")
DEMOGRAPHIC = any_of(
    r"sex|sexo|gender|(?:fe)?male|race\w*|ethnic\w*|eth|hispan\w*|latin[oax]|marital\w*|married|mar ?stat\w*|mstat",
    r"(?:[mfhwp]|fath|moth)?educ\w*|edu\w*|^ed$|ed ?level|nodeg\w*|schooling|occup\w*|occ",
    r"job$|job (?:title|type|role|level|class\w*|categ\w*|code|status)",
    r"profession|(?:un)?employ(?!ee)\w*|industry|language|citizen\w*|nationality|veteran|military|caste|tribe",
    r"school (?:years|yrs)|(?:years|yrs) (?:of |in )?school|highest (?:grade|degree)|^work(?:ing| status)?$|^degree$",
    r"labou?r force|(?:persons|people|adults) in (?:the |your )?(?:household|hh|family|home)",
    r"(?:household|hh|fam|family) ?size|(?:(?:number|num|n) ?(?:of )?|^)children|\w*kids\w*",
)
DEMOGRAPHIC_INDICATOR = any_of(
    r"(?:non ?|nh ?)?(?:black|blk|white|hisp)|nh[bw]|afam|afr(?:ican)? ?am\w*|asian|caucasian|cauc|minority|aboriginal",
    "nat(?:ive)? ?am\\w*|am(?:erican)? ?ind(?:ian)?|aian|nhpi|pacific islander|indigenous|maori|mexican|multiracial",
    "^(?:fem|wom[ae]n|m[ae]n|girl|boy|single|widow(?:ed)?|divorced|separated|marr|retired|college|foreign(?: born)?)$",
    "born (?:in|outside|abroad)",
)
NO_RACE = any_of("cells?|blood|matter|coat|stools?|bread|rice|wine|tea|coffee|meat|collar|lung")
SENSITIVE = any_of(
    r"hiv|aids|st[di]s?|syphilis|gonorrh\w+|chlamydia|herpes|hepatitis|sexual\w*|orientation|same sex|condoms?",
    r"sex (?:ever|age|num\w*|partners?)|had sex|abortions?|miscarriages?|pregnan\w+|genetic|brca|mutation",
    r"depress\w*|anxi\w+|suicid\w+|mental|ment|psych\w*|schizo\w*|bipolar|ptsd|phq|gad|abuse\w*|violence|cesd|bdi",
    r"alcohol\w*|drink\w*|drugs|drug use|illicit|marij\w*|cannabis|cocaine|heroin|opioids?|overdose|substance",
    r"\w*income\w*|(?:fam|hh)?inc|salary|l?wages?|earn(?:ings)?|poverty|debts?|wealth|arrest\w*|prison|jail",
    r"incarcerat\w+|convict\w+|relig\w*|immigra\w+|politic\w+",
)
AMOUNT = any_of(
    r"\w*income\w*|\w*inc|salary|\w*wages?|\w*earn\w*|pay\w*|paid|\w*costs?|\w*charges?|totchg|price\w*|fees?|bill\w*",
    r"\w*expen\w*|\w*exp|spend\w*|spent|amount|amt|dollars?|usd|eur|gbp|value|wealth|assets?|debts?|loans?|savings?",
    r"balance|rent|tax\w*|revenue|sales|profit|budget|premium|benefits?|worth|mortgage|reimburse\w*|re 7[458]",
    "pensions?|stipend|allowance|claims|mileage|grams",
    r"counts?|total|sum|mean|median|avg|average|rate|ratio|percent\w*|pct|share|prop\w*|density|size|pop\w*|rank",
    r"distance|dist|miles?|km|area|volume|vol|length|steps|calories|kcal|energy|score|level|dose|dosage|conc\w*",
    r"\w*weights?|wt|bwt|\w*wgt|height|ht|bmi|plat(?:elets?)?|plt|wbc|rbc|cd [48]|viral|load|copies|rna|titre|titer",
    r"neutro\w*|lympho\w*|leuko\w*|ferritin|bnp|cpk|ck|hcg|afp|alk ?phos|temp\w*|how (?:many|much|often|long)",
    r"number of|times|mm ?hg|mg|ml|kg|cm|iq",
)
"""Quantities whose numbers can look like ids, ZIP codes or counts of days."""
NOT_AN_AGE = any_of(
    AMOUNT.pattern, r"gest\w*|deaths|cases|(?:at|by|for) age|(?:house|home|building|car|vehicle|firm) age"
)
"""As in "weight at age 25"."""
CODE = any_of(
    r"icd\w*|dx|diag\w*|cpt|hcpcs|drg|ndc|atc|loinc|snomed|rxnorm|meddra|concept|histol\w*|morph\w*|topog\w*",
    r"proc(?:edure)?|cause|soc|isco|naics|sic|occ|occup\w*|industry|drug|medication|primary site|rs ?id|snp|gene",
    "organism|pathogen|species|serotype|genotype|brand",
)
"""Classifications, whose codes stand for no person or place."""
CLINICAL = any_of(
    AMOUNT.pattern,
    CODE.pattern,
    DURATION.pattern,
    BODY_SITE.pattern,
    r"[sd]?bp\w*|systolic|diastolic|pressure|pulse|heart|hr|resp|waist|hip|\w*chol\w*|[hl]dl|trig\w*|gluc\w*|hba|a 1 c",
    r"creat\w*|e?gfr|albumin|bili\w*|alt|ast|crp|hgb|hb|ha?emo\w*|sodium|potassium|calcium|insulin|psa|fev|fvc|serum",
    r"blood|urine|lab|lipids?|protein|diab\w*|hyperten\w*|htn|asthma|copd|stroke|cancer|tumou?r|chd|cvd|chf|mi|angina",
    r"\w+(?:itis|osis|emia|oma|pathy|algia|ectomy|therapy)|infect\w*|disease|illness|symptoms?|pain|fever|cough|bleed\w*",
    r"stage|grade|nodes?|metast\w*|relapse|recur\w*|remission|response|outcome|status|event|censor\w*|cens|dea(?:d|th)",
    r"died|alive|treat\w*|trt|tx|rx|arm|placebo|group|chemo\w*|surg\w*|radiation|steroids?|vaccin\w*|adverse|severity",
    r"smok\w*|cig\w*|tobacco|exercise|activ\w*|sleep\w*|diet\w*|health\w*|hlth|ecog|karno\w*|apgar|parity|gest\w*",
    r"packs?|mortal\w*|glu|visits?|hosp\w*|admissions?|icu|test|result|baseline|comorb\w*|complete|satisf\w*|insur\w*",
)

STRATA = any_of("strat(?:a|um)", "ststr", r"v(?:ar)?str(?:at)?", r"\w*vstra")
PSU = any_of(r"\w*psu", "primary sampling unit")
WEIGHT = any_of(r"\w*weights?", r"\w*wgh?t\w*", r"wt\w*", r"\w*wt")
MAYBE_BODY_WEIGHT = any_of("(?:final|p) ?(?:weight|wg?t)")
FURTHER_WEIGHT = any_of(r"(?:further|replicate|brr|jackknife|bootstrap) (?:weights?|wg?t)|(?:rep ?wg?tp?|p?wgtp) \d+")
SAMPLING = any_of(
    r"(?:sampl\w*|survey|svy|design|final|raked|analysis|probability|post ?strat\w*|p) ?(?:weights?|wg?t)"
)
PLAIN_WEIGHT = re.compile(r"^(?:(?:person|household|hh|respondent|case) ?)?(?:weights?|wgh?t|wt)$")
"""Names no object, as "tumour weight" does."""
ADJUSTED_WEIGHTS = (any_of(r"(?:analysis|final)\w*"), any_of(r"(?:raked|post ?strat|adjusted)\w*"))
"""The weights to prefer where a file has several, best first."""
BODY = any_of(r"birth\w*", r"body\w*", "bwt|baby|infant|fetal|kg|lbs?|pounds|grams|gain|loss|change|ratio|relative")


# Standard variable names, translated into words that the vocabulary matches. The values must still fit those words.
_MEANINGS = {
    "CDISC": {
        "u?subjid|randid|randno|scrnid": "subject id",
        "brthdtc?|brthdtm": "birth date",
        r"[a-z]{2}(st|en)?dtc|rf\w{2,4}dtc|[a-z][a-z0-9]{0,5}dtm?": "date",
        "invnam": "physician name",
        "siteid|sitegr[0-9]n?|invid": "study site",
        "aage|a?agegr[0-9]n?": "age",
        "sexn|a?racen?|racegr[0-9]n?|ethnicn": "sex or race",
        "domain|ageu|(act)?arm(cd)?|trt[0-9]*[ap]n?|(saf|itt|fas|pprot|dth|rand|compl|enrl)fl|cnsr": "status",
        "aval|avalc|chg|pchg|param(cd|n)?|avisitn?|visitnum|(bmi|height|weight)bl|ae(term|decod|sev|ser)": "result",
        "(ae|cm|ds|ex|lb|mh|vs|a)(st|en)?dy|trtdurd?": "study day",
    },
    "OMOP": {
        "person(id|sourcevalue)": "person id",
        "(gender|race|ethnicity)(source)?(conceptid|value)": "sex or race",
        r"\w+conceptid|(condition|drug|procedure|measurement|observation|visit|unit|cause)sourcevalue": "concept",
        "locationsourcevalue": "address",
        "caresite(id|sourcevalue)": "study site",
    },
    "NAACCR and SEER": {
        "patientidnumber|patientsystemidhosp|pubcsnum": "patient id",
        "name(last|first|middle|maiden|alias|birthsurname|spouseparent)": "patient name",
        "addr(atdx|current)(state|country)|stateatdxgeocode[0-9]*|seerregistry|registryid|reg": "region",
        "addr(atdx|current)city": "city",
        "addr(atdx|current)postalcode": "zip",
        r"county(atdx|current)\w*|stcnty|statecounty": "county",
        "spanishhispanicorigin|nhia(derivedhisporigin|de)|rac(e1v|reca|recy)|origrecb|marstat": "sex or race",
        "mdxrecmp": "diagnosis month",
        "yrbrth": "birth year",
        "sequencenumber(central|hospital)|tumorrecordnumber|laterality|lateral|vitalstatus": "status",
        r"primsite|siterwho|siterecode\w*|histo[23]v|beho[23]v|behaviorcode\w*|rx(summ|hosp)\w+": "histology",
        "srvtimemon": "survival months",
    },
    "NHANES": {
        "riagendr|ridreth[0-9]|dmdhrgnd": "sex or race",
        "ridageyr|dmdhrag[ez]": "age",
        "ridage(mn|ex)|ridexagm": "age in months",
        "dmd(educ[0-9]?|mart[lz]|born[0-9]?|citzn|yrsus|yrusz?r?|schol|(hh|fm)siz|hhsz[abe]|h[rs]ed[uz]|hrma[rz])"
        "|dmdhrbr[0-9n]|dmq(milit|miliz|adfc)|[sfm]ialang|ocd[0-9]{3}": "education",
        "ind(hh|fm)in[c2]|indfmpir|inq[0-9]{3}": "income",
        "(dpq|alq|duq|sxq|rhq)[0-9]{3}[a-z]?|ridexprg": "mental health, substance use or sexual health",
        r"(bmx|bpx|lbx|lbd|urx|urd|dr[12x]t|ohx|dxx)\w{1,5}|(bpq|diq|mcq|smq|smd|paq|pad|huq|hsq|hsd|slq|sld|whq|whd"
        "|kiq|hiq|dbq|dbd|cdq|pfq)[0-9]{3}[a-z]?|ridstatr|sddsrvyr": "result",
        "wt(int|mec)([24]yr|prp)": "survey weight",
        "wt(drd1|dr2d)(pp)?|wts[a-z0-9]{1,3}([24]yr|prp)|wt[im]rep[0-9]+": "further weight",
    },
    "BRFSS": {
        "llcpwt": "survey weight",
        "llcpwt2|strwt|rawrake|wt2rake|cllcpwt|lcpwtv[0-9]|clcwtv[0-9]|dualcor|poststr": "further weight",
        "seqno": "serial number",
        "[if]month": "interview month",
        "iday": "interview day",
        "ctycode[0-9]?|cpcounty": "county",
        "sexvar|birthsex|(cell|land|colg)sex[0-9]?|(imp|[mpc]|cp)race[0-9]?|racegr[0-9]|raceg2[0-9]|hispanc[0-9]?"
        "|chispnc": "sex or race",
        "age(80|g5yr|65yr|g)|impage": "age",
        "educag?|renthom[0-9]|chldcnt|numadult|hhadult|qstlang": "education",
        "metstat|urbstat|mscode": "region",
        "incomg[0-9]?": "income",
        "menthlth|ment14d|addepev[0-9]|hivtst[0-9]|hivrisk[0-9]|alcday[0-9]|avedrnk[0-9]|drnk3ge5|maxdrnks|somale"
        "|sofemale|trnsgndr": "mental health, substance use or sexual health",
        r"(gen|phys|poor|rf)hlth|cvd\w{4,5}|chc\w{4,5}|exerany[0-9]|sleptim[0-9]|wtkg[0-9]|ht(in|m)[0-9]": "result",
    },
    "ESS": {"anweight": "analysis weight", "pspwght": "poststratified weight", "dweight": "design weight"},
    "GSS": {"wtss(all|nr)?": "design weight", "wtss(nr)?ps": "poststratified weight"},
    "IPUMS, NHIS and MEPS": {"perwt([0-9]{2}f)?|perweight|wtfinl|asecwt|wtfa(sa|sc|a|c)?": "survey weight"},
    "REDCap": {
        "redcapsurveyidentifier": "serial number",
        "redcapdataaccessgroup": "study site",
        "redcap(eventname|repeatinstrument|repeatinstance)": "visit",
    },
    "Qualtrics": {
        "responseid|external(data)?reference": "serial number",
        "progress|finished|distributionchannel": "status",
    },
    "ODK": {
        "(meta)?instance(id|name)|parentkey|deviceid|subscriberid|simserial|simid|submitterid": "serial number",
        "submittername|submittedby": "user name",
        "submissiontime|today": "date",
        "devicephonenum": "phone",
    },
}
_STANDARDS = [
    (standard, re.compile(names), meaning)
    for standard, meanings in _MEANINGS.items()
    for names, meaning in meanings.items()
]


def standard_meaning(name: str) -> tuple[str, str] | None:
    """The standard that has this name, and what it means there."""
    bare = re.sub(r"[\W_]", "", name.casefold())
    return next(((standard, meaning) for standard, names, meaning in _STANDARDS if names.fullmatch(bare)), None)
