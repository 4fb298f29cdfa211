"""A study: sessions, each recorded before and after learning."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from remapjax._core import checks
from remapjax._core.checks import ArrayLike, listed, require
from remapjax.recordings.recording import Recording

PHASES = "pre", "post"
MAX_SESSIONS = 1000


@dataclass(frozen=True, eq=False)
class Session:
    """The same cells before and after learning.

    Cells are matched by name, so their order does not matter. `Recording.select` chooses some.

    Attributes:
        name: What tables and figures call it.
        pre: The recording from before learning.
        post: The one from after it, with the same origin for its positions.
        goals: (goals, xy) the rewarded places, in metres.
    """

    name: str
    pre: Recording
    post: Recording
    goals: ArrayLike

    def __post_init__(self) -> None:
        for name, phase in zip(PHASES, (self.pre, self.post), strict=True):
            require(
                isinstance(phase, Recording),
                f"{name} must be a recordings.Recording, got {type(phase).__name__}",
            )
        with checks.about(self.label):
            object.__setattr__(self, "goals", checks.points("goals", self.goals))
            before, after = self.pre.cell_names, self.post.cell_names
            require(
                before and after, "a recording holds tracking only: name its spikes or activity"
            )
            numbered = self.pre.numbered_in or self.post.numbered_in
            require(
                self.pre.numbered_in == self.post.numbered_in,
                f"the cells in {numbered} have numbers and no names, and the same number in "
                "another file need not be the same cell. List the pairs, as cells = [[pre, post], "
                '...], or say that it is with cells = "same-numbers" (with_names in Python)',
            )
            alone = [
                sorted({*mine} - {*other}) for mine, other in [(before, after), (after, before)]
            ]
            require(
                not any(alone),
                f"the phases' cells do not match: only pre has [{listed(alone[0])}], and only "
                f"post has [{listed(alone[1])}]. If a name means the same cell in both, keep "
                'those with cells = "shared"; if not, list the pairs',
            )
        object.__setattr__(self, "name", str(self.name))
        object.__setattr__(self, "post", self.post.select(before))

    @property
    def label(self) -> str:
        """The session and its files, as messages name them."""
        files = " and ".join(dict.fromkeys(filter(None, (self.pre.source, self.post.source))))
        return f"session {self.name} ({files})" if files else f"session {self.name}"


@dataclass(frozen=True, eq=False)
class Study:
    """Sessions to compare. Build one from Python, or with `read_study` or `simulate_study`.

    Attributes:
        sessions: One or more, each with a name of its own.
        settings: Parameters of the comparison that a study's file sets.
    """

    sessions: Sequence[Session]
    settings: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        require(
            isinstance(self.sessions, list | tuple)
            and all(isinstance(session, Session) for session in self.sessions),
            "a study takes a list of recordings.Session",
        )
        checks.count("the number of sessions", len(self.sessions), most=MAX_SESSIONS)
        name, copies = Counter(session.name for session in self.sessions).most_common(1)[0]
        require(copies == 1, f"{copies} sessions are named {name}")
        seen: dict[Any, str] = {}
        for session in self.sessions:
            spans = [(x.source or id(x.path), x.start, x.end) for x in (session.pre, session.post)]
            twin = seen.setdefault((*spans, frozenset(session.pre.cell_names)), session.name)
            require(
                twin == session.name,
                f"sessions {twin} and {session.name} are the same recordings, and would count as "
                "independent evidence: remove one, or give it a study of its own",
            )

    @property
    def simulated(self) -> bool:
        """Whether any of its recordings was simulated."""
        return any(s.pre.simulated or s.post.simulated for s in self.sessions)
