"""The examples of docs/merging.md."""

import ast
import shlex

from tests.support.manual import blocks


async def test_the_review_commands_run(team):
    async def run(block):
        for line in block.replace("$id", id).splitlines():
            done = await team.sf(*shlex.split(line, comments=True)[1:])
            assert done.returncode == 0, done.stdout + done.stderr
            yield done.stdout

    await team.configure(merge={"require_approval": True})
    id = await team.add("Add a cart", 'echo "total = $LAUNCH" > cart.py')
    printed = []
    for block in blocks("merging.md", "sh"):
        await team.run()
        printed += [text async for text in run(block)]
    assert "cart.py:1:\n> total = 1\nName the unit" in team.prompt(id)
    assert "-total = 1\n+total = 2" in printed[-3]
    assert (team.repo / "cart.py").read_text() == "total = 2\n"
    [revert] = (await team.call("queue")).items
    assert f"sf task approve {revert.id}" in printed[-1]


async def test_the_python_example_runs(forge, monkeypatch):
    for name in ("cart.py", "tax.py", "docs.md"):
        await forge.submit(name, {name: "x\n"})
    monkeypatch.chdir(forge.repo)
    [block] = blocks("merging.md", "python")
    await eval(compile(block, "merging.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})
    assert forge.files() == {"README.md", "tax.py", "docs.md"}
    assert "Add the tax" in forge.git("log", "--format=%s")
