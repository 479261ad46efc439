"""The race's table and its summary, as Markdown."""

from dataclasses import dataclass
from statistics import geometric_mean

from race.cases import Case


@dataclass(frozen=True)
class Result:
    case: Case
    ours: dict[str, float]
    """Our seconds, by instruction set."""
    peer: str
    peer_seconds: float
    floor: float

    def lead(self, instruction_set: str) -> float:
        return self.peer_seconds / self.ours[instruction_set]


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} µs" if seconds < 1e-5 else f"{seconds * 1e6:,.0f} µs"


def heading(sets: list[str]) -> str:
    columns = ["Operator", "Case", "Best peer", "Its time"]
    columns += [f"{figure}, {each}" for each in sets for figure in ("Lead", "Time / floor")]
    return "| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|"


def row(result: Result) -> str:
    cells = [result.case.op, result.case.name, result.peer, _duration(result.peer_seconds)]
    for each, seconds in result.ours.items():
        lead = result.lead(each)
        cells.append(f"{lead:.2f}" if lead >= 1 else f"**{lead:.2f}**")
        cells.append(_duration(seconds) if result.case.tiny else f"{seconds / result.floor:.2f}")
    return "| " + " | ".join(cells) + " |"


def summary(label: str, results: list[Result], instruction_set: str) -> str:
    """Means are geometric, and leave out the tiny cases."""
    worst = min(results, key=lambda result: result.lead(instruction_set))
    lead = geometric_mean(result.lead(instruction_set) for result in results)
    text = (
        f"{label}, {instruction_set}: mean lead {lead:.2f}x; "
        f"worst {worst.lead(instruction_set):.2f}x ({worst.case.name})"
    )
    floors = [
        result.ours[instruction_set] / result.floor
        for result in results
        if not result.case.op.startswith("gather")
    ]
    return text + (f"; time / floor {geometric_mean(floors):.2f}, gathers aside" if floors else "")
