from .arrays import BoolArray as BoolArray, FloatArray as FloatArray, IntArray as IntArray
from .errors import InputError as InputError, SettingError as SettingError, did_you_mean as did_you_mean
from .frozen import Frozen as Frozen, registered_in as registered_in
from .groups import (
    group_numbers as group_numbers,
    group_rows as group_rows,
    group_sizes as group_sizes,
    rank_by_size as rank_by_size,
    renumbered as renumbered,
    sum_by as sum_by,
)
from .memory import reusing_memory as reusing_memory
from .progress import Progress as Progress, in_steps as in_steps, no_progress as no_progress, part as part
from .seeds import Seed as Seed
from .small_cells import (
    MIN_CELL as MIN_CELL,
    complementary_suppression as complementary_suppression,
    format_count as format_count,
    suppress_small as suppress_small,
)
from .wording import (
    MAX_NAMED as MAX_NAMED,
    exact_percent as exact_percent,
    grouped as grouped,
    listed as listed,
    percent as percent,
    printable as printable,
)
