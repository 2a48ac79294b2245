"""Figures as lines for a terminal, and as the tables of docs/performance.md.

Results are pairs of a number of tasks and a Figure. The number is None where it plays no part.
"""

import itertools

HEADING = f"{'':62}{'':>12}{'CPU ms':>9}{'upstream':>12}{'ratio':>8}{'target':>12}"
NOISE_MS = 5
NOTICEABLE_MS = 75
_LISTED = ("LSP", "MCP", "Python", "importing")


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.{2 if abs(value) < 10 else 3}g}"


def _amount(value, unit):
    if value is None:
        return ""
    if unit == "ms" and value >= 10_000:
        value, unit = value / 1000, "s"
    unit = unit.removesuffix("s") if value == 1 and unit in ("runs", "tasks", "calls") else unit
    return f"{_number(value)}{' ' * (unit != '%')}{unit}"


def _ratio(figure):
    """How many times as much upstream needs. Under 1, it is the better."""
    return f"{_number(figure.peer / figure.value)}x" if figure.peer and figure.value else ""


def _line(figure):
    ours, theirs, target = (
        _amount(each, figure.unit) for each in (figure.value, figure.peer, figure.target)
    )
    cpu = "" if figure.cpu is None else _number(figure.cpu)
    cells = f"{ours:>12}{cpu:>9}{theirs:>12}{_ratio(figure):>8}{target:>12}"
    return f"{figure.name:62}{cells}  {figure.verdict}".rstrip()


def _by_name(results):
    rows = {}
    for tasks, figure in results:
        rows.setdefault(figure.name, {})[tasks] = figure
    return rows


def _growth(row):
    """How many times as long the largest size takes as the one before it."""
    *_, before, after = (each.value for each in row.values())
    return f"{_number(after / before)}x"


def lines(results):
    for name, row in _by_name(results).items():
        if len(row) == 1:
            yield _line(*row.values())
        else:
            cells = "".join(f"{_amount(each.value, each.unit):>12}" for each in row.values())
            yield f"{name:62}{cells}{_growth(row):>8}"


def outgrown(results):
    """What grows by over twice what it may, between the two largest sizes: not at all if flat."""
    for name, row in _by_name(results).items():
        for small, large in list(itertools.pairwise(row))[-1:]:
            before, after = (
                each.value if each.cpu is None else each.cpu for each in (row[small], row[large])
            )
            allowed = 1 if row[large].flat else large / small
            if row[large].unit == "ms" and after > 2 * allowed * abs(before) + NOISE_MS:
                grew = f"{_number(before)} ms at {small:,} tasks, {_number(after)} at {large:,}"
                yield f"GROWS   {name}: {grew}"


def summary(results):
    judged = [(tasks, figure) for tasks, figure in results if figure.verdict]
    missed = [(tasks, figure) for tasks, figure in judged if figure.missed]
    yield f"{len(judged) - len(missed)} of {len(judged)} targets met."
    for tasks, figure in missed:
        where, unit = f" at {tasks:,} tasks" if tasks else "", figure.unit
        against = f"{_amount(figure.value, unit)} against {_amount(figure.target, unit)}"
        yield f"MISSED  {figure.name}{where}: {against}"
    yield from outgrown(results)


def _table(title, heading, rows):
    if rows:
        yield f"\n### {title}\n"
        rule = ["---", *["--:"] * (len(heading) - 1)]
        yield from (f"| {' | '.join(cells)} |" for cells in (heading, rule, *rows))


def _ours(figure):
    text = _amount(figure.value, figure.unit)
    return f"**{text}, missed**" if figure.missed else text


def _target(*figures):
    targets = (_amount(each.target, each.unit) for each in figures if each.target is not None)
    return ", ".join(dict.fromkeys(targets))


def _row_target(row):
    sizes = [f"{n:,}" for n, each in row.items() if each.target is not None]
    return _target(*row.values()) + f" at {', '.join(sizes)}" * (0 < len(sizes) < len(row))


def markdown(results):
    """Work that has neither a peer nor a target is left out, but for the untuned inputs."""
    rows = _by_name(results)
    sizes = sorted({tasks for tasks, _ in results if tasks})
    compared = [name for name, row in rows.items() if any(f.peer is not None for f in row.values())]
    yield from _table(
        "Beside upstream",
        ["Work", "Tasks", "Ours", "Upstream", "Ratio", "Target"],
        [
            [name, f"{n:,}" if n else "", _ours(f), _amount(f.peer, f.unit), _ratio(f), _target(f)]
            for name in compared
            for n, f in rows[name].items()
        ],
    )
    rest = {name: row for name, row in rows.items() if name not in compared}
    growing = {name: row for name, row in rest.items() if [*row.values()][-1].side_by_side}
    yield from _table(
        "By the number of tasks",
        ["Work", *(f"{n:,}" for n in sizes), "Target"],
        [
            [name, *(_ours(row[n]) if n in row else "" for n in sizes), _row_target(row)]
            for name, row in rest.items()
            if None not in row and name not in growing
            if _target(*row.values()) or name.startswith(_LISTED)
        ],
    )
    yield from _table(
        f"Growth of work that takes over {NOTICEABLE_MS} ms",
        ["Work", *(f"{n:,}" for n in sizes), "Last step"],
        [
            [name, *map(_ours, row.values()), _growth(row)]
            for name, row in growing.items()
            if len(row) > 1 and row[sizes[-1]].value > NOTICEABLE_MS
        ],
    )
    inputs = {}
    for name, row in rest.items():
        if None in row and row[None].unit != "calls":
            given, _, work = name.partition(": ")
            target = _target(row[None])
            cell = f"{work} {_ours(row[None])}" + f" (target {target})" * bool(target)
            inputs.setdefault(given, []).append(cell.strip())
    if inputs:
        yield "\n### Other inputs\n\n| Input | Work |\n|---|---|"
        yield from (f"| {given} | {'; '.join(cells)} |" for given, cells in inputs.items())
