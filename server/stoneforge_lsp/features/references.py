"""Every line of the repository that names an id, and the place where its task was made."""

import os

from lsprotocol import types as lsp

from stoneforge.smithy.worktrees.repository import git_for
from stoneforge.storage.workspace import DIRECTORY
from stoneforge_lsp import anchors, comments, documents
from stoneforge_lsp.editor import Editor
from stoneforge_lsp.features import definition

MOST_FILES = 200


async def at(editor: Editor, params: lsp.ReferenceParams) -> list[lsp.Location] | None:
    if not (subject := await definition.subject(editor, params.text_document.uri, params.position)):
        return None
    project, element = subject
    top, source = project.workspace.checkout or project.workspace.root, anchors.source_of(element)
    paths = {each.path for each in editor.buffers.values() if each.project is project}
    if project.workspace.checkout:
        search = git_for(project.workspace)(
            "grep -z -l -I -i -F --untracked",
            f":(exclude,glob)**/{DIRECTORY}/**",
            options={"-e": element.id},
            check=False,
        )
        paths |= {top / name for name in (await search).names[:MOST_FILES]}
    origin = documents.inside(top, source.path) if source else None
    found = []
    for path in sorted(paths | ({origin} if origin else set()), key=os.fspath):
        ours = path.is_relative_to(project.workspace.directory)
        if ours or not (buffer := documents.read(editor, path)):
            continue
        ranges = {
            number: buffer.range(number, each.start, each.end)
            for number, line in enumerate(buffer.lines)
            if element.id in line.lower()
            for each in comments.mentions(line, number)
            if each.id == element.id
        }
        if path == origin and (line := anchors.line_of(element, buffer)) is not None:
            ranges.setdefault(line, buffer.range(line))
        found += [lsp.Location(buffer.uri, ranges[number]) for number in sorted(ranges)]
    own = params.context.include_declaration and await definition.location(editor, *subject)
    return [*found, own] if own else found
