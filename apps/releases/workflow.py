"""What a release's state allows. Who may act is in `policies`."""

from apps.releases.models import Release, State

NEXT_STATES: dict[str, tuple[State, ...]] = {
    State.DRAFT: (State.IN_REVIEW, State.WITHDRAWN),
    State.IN_REVIEW: (State.APPROVED, State.CHANGES_REQUESTED, State.REJECTED, State.WITHDRAWN),
    State.CHANGES_REQUESTED: (State.IN_REVIEW, State.WITHDRAWN),
    # Back to review when an approval lapses.
    State.APPROVED: (State.PUBLISHED, State.IN_REVIEW, State.WITHDRAWN),
    State.PUBLISHED: (State.RECALLED,),
}


def why_cannot_move(release: Release, state: State) -> str | None:
    if state in NEXT_STATES.get(release.state, ()):
        return None
    return f"A release cannot go from “{release.get_state_display()}” to “{state.label}”."
