"""`[geography]`: neighbourhood features to attach in place of the census tract."""

from sdcportal.engine.frozen import Frozen


class Geography(Frozen):
    tract: str
    """The dataset's tract column."""

    def mentions(self) -> tuple[str, ...]:
        return (self.tract,)
