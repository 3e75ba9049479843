from .changes import (
    Change as Change,
    ColumnOutline as ColumnOutline,
    Outline as Outline,
    changes_between as changes_between,
)
from .checkup import check_on_outline as check_on_outline, check_records as check_records, outline_of as outline_of
from .described import NOT_IN_FILE as NOT_IN_FILE, describe_variables as describe_variables, levels_of as levels_of
from .link_check import check_links as check_links
from .links import FoundStudy as FoundStudy, find_study as find_study
from .redcap import merged_into as merged_into, read_dictionary as read_dictionary
from .roles import suggest_roles as suggest_roles
from .search import suggest as suggest
from .starting import starting_plan as starting_plan, suggestions_for_table as suggestions_for_table
from .suggestion import (
    CheckupResult as CheckupResult,
    LinkCounts as LinkCounts,
    Suggestion as Suggestion,
    Suggestions as Suggestions,
    merged_keys as merged_keys,
    suggested_design as suggested_design,
)
from .with_dictionary import dictionaries_of as dictionaries_of, labelled as labelled
