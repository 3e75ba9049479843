"""What a run measured about its clusters of tracts, and the policy's checks on it."""

from statistics import fmean
from typing import Literal

from sdcportal.engine.core import Frozen
from sdcportal.engine.evidence.check import Check
from sdcportal.engine.plan.policy import Policy

Grouping = Literal["released", "k_means", "zip3"]


class Smallest(Frozen):
    """The least that any released cluster holds. The three need not be of one cluster."""

    people: int
    tracts: int
    records: int

    def complies(self, people_above: int, tracts: int) -> bool:
        return _is_large(self.people, self.tracts, people_above, tracts)


class Intersections(Frozen):
    """The smallest new groups of tracts that this release and the published ones single out together."""

    releases: int
    fewest_people: int | None = None
    """None when this release splits no published group."""
    fewest_tracts: int | None = None

    def comply(self, people_above: int, tracts: int) -> bool:
        if self.fewest_people is None or self.fewest_tracts is None:
            return True
        return _is_large(self.fewest_people, self.fewest_tracts, people_above, tracts)


class RecordCounts(Frozen):
    """None is a suppressed count."""

    total: int
    linked: int | None
    no_tract: int | None
    unknown_tract: int | None
    small_area: int | None
    elsewhere: int | None
    incomplete_tract: int | None
    """Among the linked."""


class IndexRecipe(Frozen):
    loadings: dict[str, float]
    variance_share: float


class FeatureFidelity(Frozen):
    name: str
    loss: float
    divergence: float
    original: tuple[float, ...]
    """The median of each twentieth of the tracts. The next three are the 10th, 50th and 90th released percentiles."""
    low: tuple[float, ...]
    middle: tuple[float, ...]
    high: tuple[float, ...]


class Fidelity(Frozen):
    grouping: Grouping
    clusters: int
    people: tuple[float, ...]
    """The 5th, 25th, 50th, 75th and 95th percentiles of the clusters' populations."""
    median_tracts: float
    features: tuple[FeatureFidelity, ...]

    @property
    def loss(self) -> float:
        return fmean(feature.loss for feature in self.features)

    @property
    def divergence(self) -> float:
        return sum(feature.divergence for feature in self.features)


class GeographyEvidence(Frozen):
    within: str
    places: tuple[str, ...]
    """The released variables whose areas the clusters keep within."""
    not_places: tuple[str, ...]
    attached: tuple[str, ...]
    tracts: int
    records: RecordCounts
    smallest: Smallest | None
    """None when every record is blank."""
    intersections: Intersections
    index: IndexRecipe
    groupings: tuple[Fidelity, ...]
    """The released clusters first, then the baselines."""
    notes: tuple[str, ...]


def geography_checks(evidence: GeographyEvidence, policy: Policy) -> list[Check]:
    return [*_size_checks(evidence.smallest, policy), intersections_check(evidence.intersections, policy)]


def intersections_check(intersections: Intersections, policy: Policy) -> Check:
    # With nothing published, the only intersections are the clusters, which have their own check.
    alone = not intersections.releases
    passed = alone or intersections.comply(policy.cluster_people_above, policy.min_cluster_tracts)
    if alone:
        figure, sentence = "none published", "No earlier release has tract features to compare these with."
    elif intersections.fewest_people is None or intersections.fewest_tracts is None:
        figure, sentence = (
            "none split",
            "This release splits no published cluster, so it reveals nothing more about where anyone lives.",
        )
    else:
        figure = _size(intersections.fewest_people, intersections.fewest_tracts)
        sentence = (
            "The smallest group of tracts that someone could isolate by comparing this release with the published ones."
        )
    return Check(
        key="tracts:published",
        question="risk",
        title="Clusters beside earlier releases",
        status="passed" if passed else "failed",
        figure=figure,
        limit=_size_limit(policy),
        sentence=sentence + ("" if passed else " Start a new run, which will build on the published clusters."),
    )


def _size_checks(smallest: Smallest | None, policy: Policy) -> list[Check]:
    if smallest is None:
        nothing_attached = Check(
            key="tracts:attached",
            question="utility",
            title="Records with neighbourhood features",
            status="failed",
            figure="none",
            limit="some",
            sentence="No area has enough people and records for a cluster. Cluster within larger areas, and withhold "
            "finer geography.",
        )
        return [nothing_attached]
    remedy = " Start a new run, which will follow the current policy."
    large = smallest.complies(policy.cluster_people_above, policy.min_cluster_tracts)
    crowded = smallest.records >= policy.min_cluster_records
    return [
        Check(
            key="tracts:people",
            question="risk",
            title="People in the smallest cluster of tracts",
            status="passed" if large else "failed",
            figure=_size(smallest.people, smallest.tracts),
            limit=_size_limit(policy),
            sentence="The neighbourhood features place nobody more closely than this. Clusters are outside HIPAA "
            "Safe Harbor at any size, and need an expert’s determination." + ("" if large else remedy),
        ),
        Check(
            key="tracts:records",
            question="risk",
            title="Records in the smallest cluster of tracts",
            status="passed" if crowded else "failed",
            figure=f"{smallest.records:,}",
            limit=f"at least {policy.min_cluster_records:,}",
            sentence="Someone who knows an address finds at least this many records with its features."
            + ("" if crowded else remedy),
        ),
    ]


def _is_large(people: int, tracts: int, people_above: int, min_tracts: int) -> bool:
    """The population must exceed the limit, so exactly that many is too few."""
    return people > people_above and tracts >= min_tracts


def _size(people: int, tracts: int) -> str:
    return f"{people:,} people, {tracts:,} tract{'s' * (tracts != 1)}"


def _size_limit(policy: Policy) -> str:
    return f"over {_size(policy.cluster_people_above, policy.min_cluster_tracts)}"
