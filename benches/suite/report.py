"""The results as tables and as a chart."""

from html import escape
from statistics import geometric_mean

from contest import Contest
from jobs import BUDGET
from measure import Measure


def cell(run: Measure) -> str:
    if run.fault == "stopped":
        return f"over {run.seconds:.1f}"
    decimals = 2 if run.seconds >= 0.1 else 3
    return run.fault.split(":")[0] or f"{run.seconds:.{decimals}f} ({run.peak_mib})"


def least_ratio(contest: Contest, to_beat: str) -> float:
    stopped = [tool for tool in contest.runs if contest.median(tool).fault == "stopped"]
    return min(map(contest.ratio, [to_beat, *stopped]))


def verdict(contest: Contest, to_beat: str | None) -> str:
    """The ratio to the peer to beat; or a bound, if one that was stopped sooner might have been that."""
    if to_beat is None:
        return "no peer finished"
    least = least_ratio(contest, to_beat)
    return f"{'over ' if least < contest.ratio(to_beat) else ''}{least:.1f}"


def markdown(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table(contests: list[Contest]) -> str:
    peers = list(dict.fromkeys(tool for each in contests for tool in each.runs))[1:]
    has_codecs = any(contest.codecs is not None for contest in contests)
    floors = ["Copy", "Codecs"] if has_codecs else ["Copy"]
    head = ["Job", *floors, "millrace", "CPU", "Spilled MiB", *peers, "Ratio"]
    rows = []
    for contest in contests:
        ours, to_beat = contest.median("millrace"), contest.to_beat()
        row = [contest.name, f"{contest.floor:.2f}"]
        if has_codecs:
            row.append("" if contest.codecs is None else f"{contest.codecs:.3f}")
        row += [cell(ours), f"{ours.cpu_seconds:.1f}", str(ours.spilled_mib)]
        ratio = verdict(contest, to_beat)
        for peer in peers:
            text = cell(contest.median(peer)) if peer in contest.runs else ""
            sets_ratio = peer == to_beat and not ratio.startswith("over")
            row.append(f"**{text}**" if sets_ratio else text)
        rows.append([*row, ratio])
    return markdown(head, rows)


def summary(contests: list[Contest]) -> str:
    """The geometric mean and the worst of the ratios. The 1 MB cases mostly measure start-up, so they count apart."""
    lines = []
    for title, small in [("Large inputs", False), ("1 MB inputs", True)]:
        ratios = {
            each.name: least_ratio(each, peer)
            for each in contests
            if each.small == small and (peer := each.to_beat())
        }
        if ratios:
            worst = min(ratios, key=ratios.__getitem__)
            lines.append(
                f"{title}: the geometric mean of {len(ratios)} ratios is {geometric_mean(ratios.values()):.2f}, "
                f"and the lowest is {ratios[worst]:.2f}, for {worst}."
            )
    return "\n".join(lines)


def chart(contests: list[Contest]) -> str:
    """A bar for each job on a large input, from the highest ratio to the lowest, in two columns."""
    ratios = {
        each.name: (least_ratio(each, peer), peer)
        for each in contests
        if not each.small and (peer := each.to_beat())
    }
    names = sorted(ratios, key=ratios.__getitem__, reverse=True)
    label, panel, step, top, rows = 150, 430, 18, 40, (len(names) + 1) // 2
    width, height = 2 * panel, top + step * rows + 28
    scale = (panel - label - 100) / max((r for r, _ in ratios.values()), default=1)
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            'font-family="sans-serif" font-size="12" fill="#222">'
        ),
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]

    def text(x: float, y: float, content: str, style: str = "") -> None:
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>')

    title = f"millrace in {BUDGET} MiB: times as fast as the fastest peer"
    text(10, 24, title, 'font-size="15" font-weight="bold"')
    for number, name in enumerate(names):
        x, y = label + panel * (number // rows), top + step * (number % rows)
        ratio, peer = ratios[name]
        text(x - 6, y + 11, name, 'text-anchor="end"')
        for share, colour in [(ratio, "#1565c0"), (min(ratio, 1), "#b0b7bf")]:
            size = f'width="{share * scale:.0f}" height="14"'
            parts.append(f'<rect x="{x}" y="{y}" {size} fill="{colour}"/>')
        text(x + ratio * scale + 5, y + 11, f"{ratio:.1f}× {peer}")
    note = "Wall time from file to file, on two cores. The grey part of a bar is the peer's speed."
    text(10, height - 8, note, 'fill="#666"')
    return "\n".join([*parts, "</svg>\n"])
