"""The first choices of a view's rows, and of each line that has a task. Code actions have all."""

from lsprotocol import types as lsp

from stoneforge.core.elements import Element, Task
from stoneforge.operations.views import standing
from stoneforge.operations.views.sheet import choice
from stoneforge_lsp import anchors, offers
from stoneforge_lsp.buffers import Buffer
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.offers import Offer
from stoneforge_lsp.project import Project

MOST_ON_A_LINE = 4


async def of(editor: Editor, params: lsp.CodeLensParams) -> list[object]:
    buffer = editor.buffers.get(params.text_document.uri)
    if buffer is None or (project := buffer.project) is None:
        return []
    found: list[tuple[int, Offer]]
    if view := editor.views.get(buffer.uri):
        rows = [row for row in view.rows() if row.lens]
        found = [(row.line, each) for row in rows for each in row.choices[:MOST_ON_A_LINE]]
    else:
        found = await project.soon(_in_source(project, buffer), [])
    # Plain values: a file may have hundreds, and typed ones take five times as long to send.
    return [
        {
            "range": dict.fromkeys(("start", "end"), {"line": line, "character": 0}),  # noqa: RUF024
            "command": offers.command(offer, buffer.uri, line),
        }
        for line, offer in found
    ]


async def _in_source(project: Project, buffer: Buffer) -> list[tuple[int, Offer]]:
    links = anchors.links(buffer)
    known = await project.quarry.get_many({link.id for link in links}, Task) if links else {}
    tasks: dict[tuple[int, str], Element] = {
        (link.line, link.id): known[link.id] for link in links if link.id in known
    }
    tasks |= {(line, task.id): task for line, task in await anchors.placed(project, buffer)}
    found: list[tuple[int, Offer]] = []
    for (line, id), task in tasks.items():
        state = standing.state_of(task, project.now)
        found.append((line, choice(f"{id}: {state}", "view.show", name=id)))
        if state != "closed":
            others = [
                c
                for c in standing.element_choices(task, project.now)
                if c != standing.open_choice(id)
            ]
            most = MOST_ON_A_LINE if state.startswith("needs") else 1
            found += [(line, each) for each in others[:most]]
    return found
