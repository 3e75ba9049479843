"""`[design]` and `[people]`: how the sample was drawn, and whether each row is a different person."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from sdcportal.engine.core import Frozen, InputError, SettingError, listed
from sdcportal.engine.plan.replicates import Replicates
from sdcportal.engine.plan.variables import Names

LonelyPsu = Literal["adjust", "certainty", "average"]
FamilyStrata = Literal["proband", "gamma", "total"]


class Sampling(Frozen):
    """Strata that depend on the response, as in case-control and two-phase studies."""

    stratum: str
    sizes: dict[str, PositiveInt] = {}
    """The population's count of people, or of families, in each stratum. Empty where they are unknown."""
    defined_by: Names = ()
    """The response, then any categories crossed with it. If empty, they are found from the data."""
    cuts: tuple[FiniteFloat, ...] = ()
    """Where the strata divide a numeric response."""
    families: FamilyStrata | None = None
    """What puts a family in its stratum: the proband's outcome, any one of its cases, or its number of cases."""
    proband: str | None = None
    gamma: Annotated[float, Field(gt=0, le=1)] | None = None
    """The chance that a case brings its family into the case stratum. Unset means fitted."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.family_strata == "proband" and not self.proband:
            raise SettingError("Name the column that marks each family's proband.", in_plan="Set proband.")
        if self.gamma is not None and self.families != "gamma":
            raise SettingError(
                "The chance that a case brings its family in applies only where any one case can do so.",
                in_plan='gamma belongs to families = "gamma".',
            )
        if self.families == "gamma" and self.gamma is None and not self.sizes:
            raise SettingError(
                "Without stratum sizes, the chance that a case brings its family in is not identified. "
                "Give the sizes, or that chance.",
                in_plan="Set sizes or gamma.",
            )
        return self

    @property
    def family_strata(self) -> FamilyStrata | None:
        return self.families or ("proband" if self.proband else None)


class Design(Frozen):
    weight: str | None = None
    strata: str | None = None
    psu: str | None = None
    lonely_psu: LonelyPsu = "adjust"
    """What a stratum with a single PSU adds to a variance."""
    fpc: str | None = None
    """For the finite population correction: how many PSUs each stratum has in all, or the share that was sampled."""
    replicates: Replicates | None = None
    """They give the variances, in place of the strata and PSUs."""
    replicates_withheld: bool = False
    """A run sets this if the upload has replicate weights that the design leaves out, so that results warn of it."""
    instrument: str | None = None
    family: str | None = None
    """The id shared by the records of one family or other cluster."""
    sampling: Sampling | None = None
    person: str | None = None
    """The column that names a person, where people have several rows or tables."""
    time: str | None = None
    """The column that orders a person's rows."""

    @model_validator(mode="after")
    def _families_are_described(self) -> Self:
        if self.sampling and self.sampling.family_strata and not self.family:
            raise SettingError("A family study needs the column that holds each family's id.", in_plan="Set family.")
        if self.sampling and self.family and not self.sampling.family_strata:
            raise SettingError(
                "Say how families were sampled.", in_plan='Set sampling.families to "proband", "gamma" or "total".'
            )
        return self

    @model_validator(mode="after")
    def _variance_columns_have_no_other_part(self) -> Self:
        others = [self.weight, self.strata, self.psu, self.family, self.instrument, *self.for_variances]
        if twice := [name for name in dict.fromkeys(self.for_variances) if others.count(name) > 1]:
            raise ValueError(
                f"{listed(twice)} is used twice in the survey design. Choose a different column for each setting."
            )
        if self.fpc and self.replicates:
            raise SettingError(
                "A finite population correction cannot be used with replicate weights, which already include it.",
                in_plan="Remove fpc.",
            )
        return self

    @property
    def frame(self) -> tuple[str, ...]:
        """The weights, strata, PSUs, family ids and population sizes, which are released only in masked form."""
        names = (self.weight, self.strata, self.psu, self.family, *self.for_variances)
        return tuple(dict.fromkeys(name for name in names if name))

    @property
    def replicate_columns(self) -> tuple[str, ...]:
        return self.replicates.columns if self.replicates else ()

    @property
    def for_variances(self) -> tuple[str, ...]:
        """The columns that serve only variances, and that no model of the answers uses."""
        return (*filter(None, [self.fpc]), *self.replicate_columns)

    @property
    def amounts(self) -> tuple[str, ...]:
        """The columns that hold numbers. The design's others are labels."""
        return (*filter(None, [self.weight]), *self.for_variances)

    @property
    def masked_labels(self) -> tuple[str, ...]:
        """The columns that get random labels. The sampling stratum keeps its own, since the sizes refer to them."""
        kept = {*self.amounts, self.sampling and self.sampling.stratum}
        return tuple(name for name in self.frame if name not in kept)

    def mentions(self) -> tuple[str, ...]:
        """The columns that describe the design. They need no role."""
        sampling = (self.sampling.stratum, self.sampling.proband) if self.sampling else ()
        return tuple(dict.fromkeys(name for name in (*self.frame, self.instrument, *sampling) if name))


ONE_ROW_EACH = (
    "Each row must be linked to its person. Otherwise one person’s rows count as different people, and the risk is "
    "greatly underestimated. Name the column that says who the person is. If the file has none, add one."
)


class People(Frozen):
    shared_ids: Names = ()
    """Columns whose value several people share, although it looks like one person's id."""
    alike_by_chance: bool = False
    """Rows that share no id, but look like one person's, are different people."""

    @property
    def summary(self) -> str:
        claims = [f"rows that share {listed(self.shared_ids, at_most=50)}"] if self.shared_ids else []
        return "; ".join([*claims, *(["rows with the same answers"] if self.alike_by_chance else [])])


class Repetition(Frozen):
    """A sign that people have several rows. It names columns and gives counts, but quotes no value."""

    column: str | None = None
    """The id that repeats, if there is one."""
    people: int
    rows: int
    reason: str
    within: str | None = None
    """The site or household in which the id starts again."""
    could_be_cluster: bool = False
    """The column could also be a family or cluster id, so it is accepted if the design names it as one."""

    @property
    def sentence(self) -> str:
        about = "" if self.column else "about "
        return f"The file seems to hold {about}{self.people:,} people in {self.rows:,} rows: {self.reason}."

    def refusal(self) -> InputError:
        message = f"{self.sentence} {ONE_ROW_EACH} If the rows are different people, say so beside the survey design."
        if self.column:
            return InputError(
                message,
                in_plan=f'In the plan, list "{self.column}" in shared_ids under [people]. '
                f'If they are one person’s, set person = "{self.column}" under [design].',
            )
        return InputError(message, in_plan="In the plan, set alike_by_chance = true under [people].")

    def is_denied(self, people: People) -> bool:
        return self.column in people.shared_ids if self.column else people.alike_by_chance


def unexplained_repetitions(found: Iterable[Repetition], people: People, design: Design) -> list[Repetition]:
    """The repetitions that neither `[people]` nor the design explains. They stop a run."""
    return [
        each
        for each in found
        if not each.is_denied(people) and not (each.could_be_cluster and each.column in design.frame)
        if not design.person or each.column != design.person
    ]
