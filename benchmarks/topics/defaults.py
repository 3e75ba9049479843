"""An audit of default runs on real tables: each on its suggested plan, with nothing changed."""

from collections.abc import Iterator

from benchmarks.defaults.audit import Audit, audit
from benchmarks.defaults.tables import real_tables
from benchmarks.measure import Result

MIN_SHARE_WITHOUT_QUESTION = 0.85
MIN_SHARE_WITHIN_POLICY = 0.9


def developed() -> Iterator[Result]:
    """The half of the tables on which faults are found and fixed."""
    return _results(held_out=False)


def held_out() -> Iterator[Result]:
    return _results(held_out=True)


def _results(held_out: bool) -> Iterator[Result]:
    audits = []
    for table in real_tables(held_out):
        audits.append(audit(table))
        yield from (Result(table.name, finding) for finding in _findings(audits[-1]))
    flat = [each for each in audits if not each.table.repeats_people]
    ran, long = [each for each in flat if not each.stopped], [each for each in audits if each.table.repeats_people]
    changed, identifying = (sum(bool(getattr(each, key)) for each in audits) for key in ("changed", "identifying"))
    yield Result("Tables with an observed answer changed unasked", f"{changed} of {len(audits)}", "none", not changed)
    yield Result("Tables with an id or date released", f"{identifying} of {len(audits)}", "none", not identifying)
    yield Result(
        "Tables with one row for each person that run with no question",
        f"{len(ran)} of {len(flat)}",
        f"at least {MIN_SHARE_WITHOUT_QUESTION:.0%}",
        len(ran) >= MIN_SHARE_WITHOUT_QUESTION * len(flat),
    )
    passed, target = sum(not each.failed_checks for each in ran), MIN_SHARE_WITHIN_POLICY
    yield Result("Of those, within policy", f"{passed} of {len(ran)}", f"{target:.0%}", passed >= target * len(ran))
    noticed = sum(bool(each.stopped or each.linked) for each in long)
    yield Result("Tables with several rows for one person that are linked or stop", f"{noticed} of {len(long)}")
    yield Result("Of those, within policy", f"{sum(each.linked and not each.failed_checks for each in long)}")
    yield Result("Linked tables with rare values hidden", f"{sum(bool(each.rare_hidden) for each in audits)}")


def _findings(audit: Audit) -> Iterator[str]:
    if audit.stopped:
        yield f"stopped: {audit.stopped[:160]}"
    elif audit.table.repeats_people and not audit.linked:
        yield "ran, though people repeat"
    lists = {
        "CHANGED": audit.changed,
        "RELEASED": audit.identifying,
        "codes filled in": audit.codes_filled,
        "rare values hidden": audit.rare_hidden,
        "institutions numbered": audit.group_numbers,
        "also withheld": audit.withheld,
        "outside policy": audit.failed_checks,
    }
    yield from (f"{what}: {'; '.join(items)}" for what, items in lists.items() if items)


CASES = [developed, held_out]
