"""The README's account of what each released time means."""

from collections.abc import Iterator

from sdcportal.engine.core import exact_percent
from sdcportal.engine.plan.codebook import Codebook
from sdcportal.engine.plan.dates import ADDED_LABELS, MAX_SHIFT
from sdcportal.engine.plan.variables import MAX_AGE


def about_times(codebook: Codebook) -> Iterator[str]:
    timings = {name: each.time for name, each in codebook.variables.items() if each.time}
    dates = {name: each for name, each in timings.items() if each.from_date}
    if any(codebook[name].type == "date" for name in dates):
        yield (
            f"No date is true. All of a person's dates are moved by one secret number of days, up to {MAX_SHIFT} "
            "either way. Use the gaps between them, and not their season, weekday or exact year."
        )
    elif dates:
        yield (
            f"No calendar date is released. Each is the number of days from the person's index date, "
            f"{next(iter(dates.values())).index}, which is day 0. A fraction is part of a day."
        )
    blur = max((each.blur for each in timings.values()), default=0)
    if any(each.rank_noise for each in timings.values()):
        yield (
            "An exact interval can identify a person, and this study is too small for a slight blur to hide one. So "
            "each gap between a person's consecutive times was redrawn from the study's gaps of that kind, the same in "
            f"every file. The logarithm of a gap moved with a standard deviation of {blur:g}. Order and ties are kept. "
            "The draws were chosen to keep survival curves, the main predictors' hazard ratios and trends over visits. "
            "Other relations with time, such as interactions, may be weakened. Do not rely on one person's times."
        )
    elif blur:
        yield (
            "An exact interval can identify a person, so each gap between a person's consecutive times was multiplied "
            f"by a random factor with a standard deviation of about {exact_percent(blur)}, the same in every file. "
            "Order is kept, equal times stay equal, one day stays one day, and a time that many people share is exact."
        )
    if any(each.follow_up and each.kind != "index" for each in timings.values()):
        yield (
            f"No true age over {MAX_AGE} can be worked out from follow-up. A real baseline age is top-coded where "
            "needed, as the codebook says. A synthetic age belongs to no real person and is not top-coded, so with "
            f"follow-up it may exceed {MAX_AGE}."
        )
    lines = [f"  {name}: {each.sentence}" for name, each in timings.items() if each.sentence]
    lines += [f"  {name}: {label}." for name, label in ADDED_LABELS.items() if dates and name in codebook]
    if lines:
        yield "\n".join(lines)
