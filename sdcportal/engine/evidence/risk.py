"""What was measured of a candidate's disclosure risk. Rates are shares of all records unless they say otherwise."""

from typing import Literal

from sdcportal.engine.core import Frozen

Strategy = Literal[
    "per_copy",
    "pooled",
    "band",
    "band_pooled",
    "nearest",
    "commonest",
    "commonest_band",
    "commonest_nearest",
    "kept_keys",
    "trusted_keys",
    "blanks",
    "proxies",
    "proxies_and_commonest",
    "models",
    "models_whole_list",
    "models_and_copies",
    "models_and_copies_whole_list",
]
Channel = Literal["values", "skips", "imputed", "weight", "earlier", "combination"]

STRATEGY_WORDS: dict[Strategy, str] = {
    "per_copy": "matches exactly, one file at a time",
    "pooled": "matches exactly and pools the files",
    "band": "matches numbers by band",
    "band_pooled": "matches numbers by band and pools the files",
    "nearest": "takes the nearest number",
    "commonest": "uses each record's commonest answers over the files",
    "commonest_band": "uses the commonest answers and the band of each number's average",
    "commonest_nearest": "uses the commonest answers and the nearest average",
    "kept_keys": "ignores the synthesised keys",
    "trusted_keys": "ignores only the keys that synthesis changed most",
    "blanks": "lets a blank match anything",
    "proxies": "reads keys from other columns that follow them closely",
    "proxies_and_commonest": "reads keys from other columns, and uses the commonest answers for the rest",
    "models": "fits models that predict the keys from the rest of each record",
    "models_whole_list": "fits models, and matches a list of everyone in the study at once",
    "models_and_copies": "fits models, and also trusts each record's own synthetic values",
    "models_and_copies_whole_list": "fits models, trusts each record's own values, and matches everyone at once",
}


class MatchRisk(Frozen):
    expected_rate: float
    """Right picks, when the intruder picks at random among the best matches."""
    true_rate: float
    """Records that are the one best match for their own person."""


class StrategyRisk(MatchRisk):
    strategy: Strategy
    with_earlier: bool = False
    searches: int | None = None
    """How many files' searches the rates average. Older runs did not record it."""

    @property
    def fits_models(self) -> bool:
        return self.strategy.startswith("models")


class MatchCounts(Frozen):
    """Exact matching as the literature counts it, in records."""

    name: Literal["unprotected", "averaged", "summed", "pooled"]
    expected: float
    true: float
    maximum: float
    """Targets that are among their own matches."""
    false_share: float | None
    """Of the matches that are unique, those that are somebody else."""


class Floor(MatchRisk):
    """The risk from an intruder's kept keys, which no synthesis of the others can lower."""

    kept_keys: tuple[str, ...]
    finest_key: str | None
    """The kept key whose loss would lower the floor most."""


class Anonymity(Frozen):
    below_k: dict[int, float]
    """For each k, the records whose keys fewer than k records share."""
    expected_reidentifications: float
    """The sum of individual risks, for an intruder who does not know who is in the sample."""


class Attribution(Frozen):
    """What the keys tell about one sensitive variable, as shares of the records that have a value."""

    variable: str
    baseline: float
    unprotected: float
    released: float
    disco: float
    without_diversity: float
    """Released records whose key group has one value only (distinct l = 1)."""
    entropy_l: float
    modelled: float | None = None
    """Right, for the intruder who fits models and names the likeliest answer."""
    commonest: float | None = None
    """Right, for someone who always names the commonest answer."""


class ExposedGroup(Frozen):
    description: str
    records: int
    expected_rate: float


class FamilyRisk(Frozen):
    knowing_size: MatchRisk
    knowing_relatives: MatchRisk


class Proxy(Frozen):
    """A released column that closely follows a synthesised, coarsened or withheld key."""

    key: str
    column: str
    through: Channel


class TellingColumn(Frozen):
    """A released column from which the intruder's models learn about the keys."""

    column: str
    through: Channel
    key: str
    """The key of which it tells most."""
    gain: float
    """In nats, over all the keys: it multiplies the odds of a person's own record by about e to this power."""


class SurestPicks(Frozen):
    share: float
    """Of all picks, those of which the intruder who fits models is surest."""
    right: float


class IntruderRisk(Frozen):
    name: str
    keys: tuple[str, ...]
    from_policy: bool
    """False for an intruder whom the run added, and who counts under any policy."""
    unprotected: MatchRisk
    attempts: tuple[StrategyRisk, ...]
    readings: tuple[MatchCounts, ...]
    floor: Floor
    anonymity_before: Anonymity
    anonymity_after: Anonymity
    uniques: float
    replicated_uniques: float
    attributions: tuple[Attribution, ...]
    """The sensitive variables about which the files tell most."""
    exposed: tuple[ExposedGroup, ...]
    proxies: tuple[Proxy, ...] = ()
    family: FamilyRisk | None = None
    surest: SurestPicks | None = None
    telling: tuple[TellingColumn, ...] = ()
    """Strongest first."""

    @property
    def most_expected(self) -> StrategyRisk:
        return max(self.attempts, key=lambda attempt: attempt.expected_rate)

    @property
    def most_true(self) -> StrategyRisk:
        return max(self.attempts, key=lambda attempt: attempt.true_rate)


class GiveawaySource(Frozen):
    column: str
    through: Channel
    share: float


class Giveaway(Frozen):
    variable: str
    share: float
    sources: tuple[GiveawaySource, ...]
    """The columns that reveal it, strongest first."""
    by_models: bool = False
    """The share is what the intruder's models gain beyond an ordinary correlation, and exceeds what is certain."""
    summary_of: str | None = None
    """The column, if the variable is a summary of a person's rows."""


class Measurement(Frozen):
    """The result of a measure of one share. Like all evidence, it quotes no cell and no small count."""

    share: float
    """NaN if it could not be measured."""
    finding: str
    remedy: str = ""
    """What to do if the share is over its limit."""
    parts: dict[str, float] = {}
    """The share for each intruder, variable or the like, for a chart."""


class Findable(Frozen):
    """What an intruder could look for in these files or in earlier ones."""

    variables: tuple[str, ...]
    """Those that are released, and withheld ones that have a proxy."""
    stand_ins: dict[str, tuple[str, ...]] = {}
    """Released variables that are derived from withheld ones, with their sources."""

    def given(self, known: tuple[str, ...]) -> tuple[str, ...]:
        """A withheld key drops out, but whoever knows it also knows what is derived from it."""
        derived = (name for name, sources in self.stand_ins.items() if set(sources) <= set(known))
        return tuple(dict.fromkeys([*filter(self.variables.__contains__, known), *derived]))


class RiskEvidence(Frozen):
    records: int
    files: int
    earlier_files: int
    traced: float | None = None
    """The lowest share of people who were found again in an earlier file, of the smaller of the two."""
    quasi: tuple[str, ...]
    """What the default intruder knows: withholding a variable does not make it unknown."""
    attached: tuple[str, ...] = ()
    """The neighbourhood features, which an address tells."""
    findable: Findable
    synthesized: tuple[str, ...]
    design: tuple[str, ...] = ()
    row_patterns: tuple[str, ...] = ()
    """The summaries of how many rows a person has, and when. They are of no column that could be withheld."""
    intruders: tuple[IntruderRisk, ...]
    giveaways: tuple[Giveaway, ...]
    """One for each synthesised variable, worst first."""
    giveaways_among_changed: bool
    """Only some cells were replaced, so giveaway shares are of the records whose value changed."""
    measurements: dict[str, Measurement] = {}
    """The results of the registry's other measures, by their keys."""
    models_fitted: bool = False
    """False for a run from before the intruder fitted models. Its rates may be several times too low."""

    def knowing(self, keys: tuple[str, ...]) -> IntruderRisk | None:
        """The measurements for these keys, whatever the intruder was called at the time."""
        sought = set(self.findable.given(keys))
        return next((intruder for intruder in self.intruders if set(intruder.keys) == sought), None)


class RiskyRecord(Frozen):
    row: int
    """Its position in the comparison, from 0."""
    intruder: str
    strategy: Strategy
    chance: float
    sharing_keys: int
    """How many confidential records have its keys, itself included."""


class RiskiestRecords(Frozen):
    """For stewards only, and so no part of the evidence."""

    records: tuple[RiskyRecord, ...]
