from .analyses import DEFAULT_SPLINE_DF as DEFAULT_SPLINE_DF, Analysis as Analysis, Estimator as Estimator
from .checks import (
    ColumnTypes as ColumnTypes,
    added_for_dates as added_for_dates,
    can_be_timed as can_be_timed,
    check_codebook_names as check_codebook_names,
    entries_of as entries_of,
    holds_dates as holds_dates,
    is_timed as is_timed,
    needing_no_role as needing_no_role,
    released_names as released_names,
    released_quasi as released_quasi,
    synthesis_following_roles as synthesis_following_roles,
    unclassified as unclassified,
    unknown_keys as unknown_keys,
    used_names as used_names,
    why_edit_breaks as why_edit_breaks,
    why_plan_cannot_run as why_plan_cannot_run,
    why_withheld as why_withheld,
)
from .codebook import Codebook as Codebook, Variable as Variable
from .conditions import MAX_LENGTH as MAX_LENGTH, parse as parse, quote_answer as quote_answer, quote_name as quote_name
from .congeniality import uncongenial as uncongenial
from .consent import (
    MAX_CONSENT_ANSWERS as MAX_CONSENT_ANSWERS,
    Consent as Consent,
    consent_question as consent_question,
    records_refusals as records_refusals,
    why_turned_round as why_turned_round,
)
from .dates import (
    ADDED_LABELS as ADDED_LABELS,
    AGE_AT_INDEX as AGE_AT_INDEX,
    DAYS_IN as DAYS_IN,
    FIRST_DATE as FIRST_DATE,
    MAX_BLUR as MAX_BLUR,
    MIN_AGE_IN_YEARS as MIN_AGE_IN_YEARS,
    YEARS_FOLLOWED as YEARS_FOLLOWED,
    Dates as Dates,
    Spread as Spread,
    TimeLine as TimeLine,
)
from .design import (
    ONE_ROW_EACH as ONE_ROW_EACH,
    Design as Design,
    People as People,
    Repetition as Repetition,
    unexplained_repetitions as unexplained_repetitions,
)
from .files import (
    MAX_PLAN_BYTES as MAX_PLAN_BYTES,
    InvalidSettingError as InvalidSettingError,
    plan_from_toml as plan_from_toml,
    plan_to_toml as plan_to_toml,
    validated as validated,
)
from .geography import Geography as Geography, TractColumns as TractColumns
from .lookup import Answers as Answers
from .plan import Plan as Plan, require_known as require_known
from .policy import DEFAULT_INTRUDER as DEFAULT_INTRUDER, Policy as Policy
from .reading import CellReading as CellReading, Reading as Reading
from .recipe import (
    STARTING_SYNTHESIS as STARTING_SYNTHESIS,
    HighRisk as HighRisk,
    Imputation as Imputation,
    ImputationModel as ImputationModel,
    Override as Override,
    Synthesis as Synthesis,
)
from .replicates import (
    REPLICATE_METHODS as REPLICATE_METHODS,
    Replicates as Replicates,
    numbered_series as numbered_series,
)
from .study import (
    DOCUMENT_ENDINGS as DOCUMENT_ENDINGS,
    DOCUMENT_KINDS as DOCUMENT_KINDS,
    MAX_ATTACHMENT_BYTES as MAX_ATTACHMENT_BYTES,
    MAX_FILE_NAME as MAX_FILE_NAME,
    STUDY_TITLES as STUDY_TITLES,
    Attachment as Attachment,
    StudyDetails as StudyDetails,
    check_attachment_sizes as check_attachment_sizes,
)
from .synthesis_methods import METHODS as METHODS
from .table_plans import plan_of_table as plan_of_table
from .tables import MAIN as MAIN, PERSON_ID as PERSON_ID, TablePlan as TablePlan, qualified as qualified
from .variables import (
    UNDECIDED as UNDECIDED,
    VariablePlan as VariablePlan,
    meaning_in_words as meaning_in_words,
    without_codes as without_codes,
)
from .wording import in_words as in_words, labelled as labelled
