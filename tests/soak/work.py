"""The soak's project and its tasks, drawn from a seed.

Every launch of an agent writes `work/<task>/<launch>`, and only then says so in `wrote-<task>`.
What an agent must never see, such as a second owner, it writes to `violations`.
"""

from dataclasses import dataclass

HOT_FILES = 12
"""Files to which several tasks append, so that they conflict."""

# Green unless something is broken, a conflict is unresolved, or both halves of a pair are there.
CHECK = """\
fail() { echo "$1:1: $2"; exit 1; }
for file in broken/*; do [ -e "$file" ] && fail "$file" broken; done
for file in pair/*.a; do [ -e "$file" ] && [ -e "${file%.a}.b" ] && fail "$file" clash; done
grep -q '^[<=>]\\{7\\}' hot/* && fail hot markers
exit 0
"""
FILES = {"check.sh": CHECK} | {f"hot/{n}": "start\n" for n in range(HOT_FILES)}

_EVERY_LAUNCH = """\
violate() { echo "$task launch $LAUNCH: $1" >> "$SCRATCH/violations"; }
for pid in $(head -n -1 "$SCRATCH/launches-$task"); do
  grep -qsz "$PWD" /proc/$pid/environ && [ $pid != $$ ] && violate "$pid still owns it"
done
for blocker in %(blockers)s; do [ -d "work/$blocker" ] || violate "the base lacks $blocker"; done
mkdir -p "work/$task"
echo "$task" > "work/$task/$LAUNCH"
echo $LAUNCH >> "$SCRATCH/wrote-$task"
first() { [ ! -e "$SCRATCH/once-$task" ] && touch "$SCRATCH/once-$task"; }
echo "Working on $task"
sleep %(seconds).2f
"""

KINDS = {
    "plain": (40, ""),
    "commits": (20, 'git add -A; git commit -qm "Do $task"'),
    "conflicts": (
        12,
        "sed -i '/^[<=>]\\{7\\}/d' hot/*; grep -q $task hot/%(hot)d || echo $task >> hot/%(hot)d",
    ),
    "breaks": (
        6,
        "mkdir -p broken; if first; then touch broken/$task; else rm -f broken/$task; fi",
    ),
    "clashes": (
        6,
        "mkdir -p pair; if first; then touch pair/%(half)s; else rm -f pair/%(half)s; fi",
    ),
    "crashes": (6, "if first; then echo Out of luck; exit 3; fi"),
    "strays": (5, "setsid sh -c 'trap \"\" TERM; exec sleep 3000' >/dev/null 2>&1 &"),
    "throttled": (2, "if first; then echo Too many requests; exit 75; fi"),
    "hopeless": (1, "echo It cannot be done; exit 1"),
}


@dataclass
class Piece:
    id: str
    kind: str
    blockers: list[str]


async def add_tasks(team, random, count):
    """Every kind is there at least once. One task in two waits for others."""
    weights = [weight for weight, _ in KINDS.values()]
    kinds = [*KINDS, "clashes", *random.choices(list(KINDS), weights, k=count - len(KINDS) - 1)]
    random.shuffle(kinds)
    pieces, halves, doomed = [], 0, set()
    for number, kind in enumerate(kinds):
        # Few wait on what cannot land, or little of the work would ever start.
        earlier = [each.id for each in pieces if each.id not in doomed or random.random() < 0.2]
        blockers = random.sample(earlier, min(random.choice((0, 0, 1, 2)), len(earlier)))
        blockers = [] if kind == "hopeless" else blockers
        values = {
            "blockers": " ".join(blockers),
            "seconds": random.uniform(0.5, 8),
            "hot": random.randrange(HOT_FILES),
            "half": f"{halves // 2}.{'ab'[halves % 2]}",
        }
        halves += kind == "clashes"
        does = (_EVERY_LAUNCH + KINDS[kind][1]) % values
        id = await team.add(f"Task {number} {kind}", does, after=blockers, accept=False)
        pieces.append(Piece(id, kind, blockers))
        if kind == "hopeless" or doomed.intersection(blockers):
            doomed.add(id)
    return pieces
