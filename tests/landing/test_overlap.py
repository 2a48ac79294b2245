from stoneforge.smithy.landing import overlap, tracking
from tests.support.repos import commit, write_files
from tests.support.waiting import until

NAME = 'src/é "x".py'


def lines(**changed):
    return "".join(f"{changed.get(f'l{n}', n)}\n" for n in range(1, 31))


async def test_edits_are_followed_and_both_agents_are_told_once(forge):
    commit(forge.repo, {NAME: lines(), ".gitignore": "*.log\n"})
    one, two = await forge.start("One"), await forge.start("Two")

    async def met(spans):
        found = (await forge.call("overlap.list")).items
        return [(each.path, each.lines) for each in found] == spans

    async with forge.serving():
        commit(forge.worktree(one), {NAME: lines(l3="one", l4="one")})
        noise = {"run.log": "x", "__pycache__/a.pyc": "x", ".bashrc": ""}
        write_files(forge.worktree(one), {**noise, "new/deep/own.py": "x"})
        write_files(forge.worktree(two), {**noise, NAME: lines(l20="two")})
        await until(lambda: met([(NAME, ())]))
        write_files(forge.worktree(two), {NAME: lines(l5="two", l20="two")})
        await until(lambda: met([(NAME, ((3, 5),))]))
        busy = {NAME: {one, two}, "new/deep/own.py": {one}}
        assert await overlap.busy_files(forge.smithy) == busy
        rows = (await forge.call("overlap.files", path=f"./{NAME}")).items
        assert {row.title: row.lines for row in rows} == {
            "One": ((3, 4),),
            "Two": ((5, 5), (20, 20)),
        }
        for id, other in ((one, two), (two, one)):
            [note] = (await forge.job(id)).notes
            assert other in note.text and NAME in note.text and note.advisory

        write_files(forge.worktree(two), {NAME: lines()})
        await until(lambda: met([]))
        await forge.finish(one)
        await until(lambda: forge.landed(one))
        assert await overlap.busy_files(forge.smithy) == {}


async def test_edits_are_still_found_where_the_system_has_no_watches_left(forge, monkeypatch):
    from watchdog.observers.api import BaseObserver

    schedule = BaseObserver.schedule

    def refuse(self, handler, path, *, recursive=False, **options):
        if recursive:
            raise OSError("inotify watch limit reached")
        return schedule(self, handler, path, **options)

    monkeypatch.setattr(BaseObserver, "schedule", refuse)
    monkeypatch.setattr(tracking, "UNWATCHED", 0.2)
    id = await forge.start()
    async with forge.serving():
        await until(lambda: overlap.footprints(forge.smithy.records))
        write_files(forge.worktree(id), {"a.txt": "a\n"})
        assert await until(lambda: overlap.busy_files(forge.smithy)) == {"a.txt": {id}}


def test_a_task_names_a_file_by_its_path_or_the_end_of_it():
    paths = ["src/auth/login.py", "Makefile", "bin/test"]
    for text in ("Mend `login.py`.", "See ./src/auth/login.py:12", "auth/login.py", "the Makefile"):
        assert overlap.names_any(text, paths)
    assert not overlap.names_any("Add a test of relogin.py for login", paths)


async def test_installed_packages_take_no_watches_and_hide_no_edit(forge, monkeypatch):
    from watchdog.observers.api import BaseObserver

    schedule, watched = BaseObserver.schedule, {}

    def spy(self, handler, path, *, recursive=False, **options):
        watched[path] = recursive
        return schedule(self, handler, path, recursive=recursive, **options)

    async def is_busy(name):
        return name in await overlap.busy_files(forge.smithy)

    monkeypatch.setattr(BaseObserver, "schedule", spy)
    worktree = forge.worktree(await forge.start())
    async with forge.serving():
        await until(lambda: overlap.footprints(forge.smithy.records))
        write_files(worktree, {"node_modules/left-pad/index.js": "x"})
        await until(lambda: watched[str(worktree)] is False)
        for name in ("top.js", "src/new.js", "src/deep/later.js"):
            write_files(worktree, {name: "x"})
            await until(lambda: is_busy(name))  # noqa: B023
    assert str(worktree / "node_modules") not in watched
