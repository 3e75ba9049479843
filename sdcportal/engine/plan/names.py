"""Lists of variable names in a plan."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
"""One name may stand alone, without brackets."""
