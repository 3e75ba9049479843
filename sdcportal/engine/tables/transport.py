"""The special missing values of a SAS transport file, which pyreadstat neither reads nor writes."""

import re
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ROWS_FOLLOW = re.compile(rb"HEADER RECORD\*{7}OBS(V8|  )   HEADER RECORD!{7}.{32}", re.DOTALL)


def first_bytes(content: bytes | bytearray, meta: Any, rows: int) -> dict[str, NDArray[np.uint8]]:
    """A view of the first byte of each numeric cell. In a missing one, that is "." or the letter of its tag."""
    heading = _ROWS_FOLLOW.search(content)
    if heading is None or not rows:
        return {}
    widths = [meta.variable_storage_width[name] for name in meta.column_names]
    cells = np.frombuffer(content, np.uint8, rows * sum(widths), heading.end()).reshape(rows, -1)
    return {
        name: cells[:, start]
        for name, start in zip(meta.column_names, accumulate(widths, initial=0), strict=False)
        if meta.readstat_variable_types[name] != "string"
    }
