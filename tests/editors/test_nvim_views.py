"""The Neovim plugin's buffers, against the real server and a scripted agent."""

import psutil

from tests.editors.neovim import neovim
from tests.support.repos import commit
from tests.support.waiting import until

LINE = "return vim.fn.getline('.')"


def server_of(nvim):
    children = psutil.Process(nvim.lua("return vim.fn.getpid()")).children()
    (server,) = [child for child in children if child.cmdline()[-1:] == ["lsp"]]
    return server


async def titled(team, title):
    async def found():
        return (await team.call("task.list", text=title)).total

    await until(found)
    return await team.task((await team.call("search", query=title, types=["task"])).items[0].id)


async def test_the_board_is_live_keeps_the_cursor_and_outlives_the_server(team):
    for number in range(11):
        await team.add(f"Chore {number}", accept=False, priority=4)
    id = await team.add("Paint the door", "gate painting; echo red > door", accept=False)

    with neovim(team.repo, "README.md") as nvim:
        nvim.until("require('stoneforge').statusline() == 'agents idle'")
        nvim.command("Stoneforge")
        nvim.see("Ready (12)", "c creates a task")
        nvim.go_to("Paint the door")
        await team.add("Mend the roof", accept=False, priority=1)
        nvim.see("Mend the roof")
        assert id in nvim.lua(LINE)

        nvim.keys("d")
        nvim.see("Working (1)")
        assert id in nvim.lua(LINE)
        nvim.until("require('stoneforge').statusline() == '1 working'")
        team.open("painting")
        nvim.see("Recently landed")
        assert id in nvim.lua(LINE)

        server_of(nvim).kill()
        await team.add("Sweep the yard", accept=False, priority=1)
        nvim.see("Sweep the yard")
        nvim.go_to("and 3 more")
        nvim.keys("<CR>")
        nvim.choose("Chore 0")
        nvim.see("title: Chore 0")
        nvim.keys("<C-o>")
        nvim.see("Ready (13)")
        nvim.keys("g?")
        nvim.see("List all that can be done here")
        nvim.keys("qq")
        nvim.see("A project.")

        completed = nvim.lua("return vim.fn.getcompletion('Stoneforge call task.rev', 'cmdline')")
        assert completed == ["task.revert"]
        nvim.command("checkhealth stoneforge")
        nvim.see("OK The server answers", "OK Trusted")
        assert "ERROR" not in nvim.text()


async def test_a_key_acts_on_its_row_though_the_board_changes_under_it(team):
    await team.add("Paint the door", accept=False)
    board = (await team.call("view.open", name="board")).path
    await team.add("Mend the roof", accept=False, priority=1)
    press = """
        vim.cmd.edit(...)
        vim.fn.search("Paint the door")
        vim.schedule(function() vim.cmd.normal("o") end)
    """
    with neovim(team.repo, "README.md") as nvim:
        nvim.until("require('stoneforge').statusline() == 'agents idle'")
        nvim.lua(press, board)
        nvim.see("title: Paint the door")


async def test_tasks_come_from_selections_and_diagnostics_and_no_text_is_lost(team):
    commit(team.repo, {"app.py": "import os\n\n\ndef größe():\n    return '大' * 2\n"})

    with neovim(
        team.repo, "app.py", init="vim.keymap.set('x', 'T', '<Plug>(stoneforge-new)')"
    ) as nvim:
        nvim.keys("4GVjT")
        nvim.see("New task about app.py:4-5")
        nvim.keys("x" * 600 + "<CR>Rename it, 100%<C-s>")
        nvim.see("the limit is 500")
        nvim.keys("<Esc>")
        nvim.until(lambda: nvim.text().endswith("Rename it, 100%"))
        nvim.keys("ggccUse `size` | !ls<Esc>:w<CR>")
        nvim.see("Created el-")
        task = await titled(team, "Use `size` | !ls")
        description = await team.quarry.description(task)
        assert "Rename it, 100%" in description and "return '大' * 2" in description

        unused = {"lnum": 0, "col": 7, "message": "os is unused", "source": "linter"}
        nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('x'), 0, { ... })", unused)
        nvim.command("1 | Stoneforge diagnostic")
        nvim.see("Fix: os is unused")
        nvim.keys("<C-s>")
        fix = await titled(team, "Fix: os is unused")
        assert fix.metadata["source"]["path"] == "app.py"

        nvim.command(f"Stoneforge open {fix.id}")
        nvim.see("priority: 3")
        await team.call("update", id=fix.id, priority=2)
        nvim.see("priority: 2")
        nvim.command("%s/^title: .*/title: Drop the import/")
        nvim.until("vim.bo.modified")
        await team.call("update", id=fix.id, priority=1)
        await team.call("view.open", name=fix.id)
        nvim.command("write")
        nvim.see("title: Drop the import", "priority: 1")
        saved = await team.task(fix.id)
        assert (saved.title, saved.priority) == ("Drop the import", 1)


async def test_a_question_a_failure_and_a_review_of_several_files(team):
    old = "".join(f"line {number}\n" for number in range(1, 41))
    commit(team.repo, {"a.txt": old, "gone.txt": "bye\n"})
    await team.configure(
        merge={"test_command": "! grep -Hn BUG a.txt", "require_approval": True},
    )
    does = """
        case $LAUNCH in
          1) echo 'vim: set tabstop=3 :'; sf task ask 'Which line?' ;;
          2) sed -i 's/^line 30$/BUG/' a.txt; rm gone.txt; printf '\\0\\1' > logo.bin ;;
          3) gate mending; sed -i 's/BUG/thirty/' a.txt ;;
        esac
    """
    id = await team.add("Reword a line", does)

    with neovim(team.repo, init="vim.o.modeline = true") as nvim:
        nvim.see("Which line? (:Stoneforge next)")
        nvim.command(f"vertical Stoneforge session {id}")
        nvim.see("vim: set tabstop=3")
        assert nvim.lua("return { vim.bo.modeline, vim.fn.winnr('$') }") == [False, 2]
        nvim.keys("q:Stoneforge inbox<CR>")
        nvim.see("Inbox", "Which line?")
        nvim.go_to("Reword a line")
        nvim.keys("i")
        nvim.see("Answer: ")
        nvim.keys("The thirtieth<C-s>")
        await team.reached("mending")

        nvim.command("Stoneforge quickfix")
        nvim.see(f"{id} a.txt|30 error|")
        nvim.keys("<CR>")
        nvim.until(lambda: nvim.lua(LINE) == "BUG")
        nvim.command("cclose")
        team.open("mending")

        await team.needs("review")
        nvim.command("Stoneforge review")
        nvim.see("3 files", "Tests passed", "1 of 3")
        nvim.until(lambda: nvim.lua(LINE) == "thirty")
        nvim.keys("Vjc")
        nvim.see("Comment on a.txt:30-31")
        nvim.keys("In digits<C-s>")
        nvim.see("┃ In digits")
        (said,) = (await team.call("review.show", id=id)).comments
        assert (said.path, said.line, said.end_line) == ("a.txt", 30, 31)
        nvim.keys("A")
        nvim.see("Your comment has not been sent")
        nvim.keys("q")
        nvim.see_no("Your comment has not been sent")
        nvim.keys("dc")
        nvim.see_no("In digits")
        nvim.keys("<Tab>")
        nvim.see("2 of 3", "bye")
        nvim.keys("<Tab>")
        nvim.see("This file is binary.")
        nvim.keys("A")
        await team.landed(id)
        nvim.until("vim.fn.tabpagenr('$') == 1 and #vim.fn.getqflist() == 0")
        assert nvim.lua("return vim.v.errmsg") == ""
    assert "thirty" in team.git("show", "main:a.txt")


async def test_a_session_is_followed_and_steered_and_only_what_was_seen_is_approved(team):
    commit(team.repo, {"app.py": "# TODO: count to three\n"})
    await team.configure(merge={"require_approval": True})
    id = await team.add("Count", "seq 100; gate one; seq 200 300; gate two; echo $LAUNCH > n.txt")
    keys = "vim.g.stoneforge = { hand_over = false, keys = { approve = 'ga' } }"

    with neovim(team.repo, "app.py", init=keys) as nvim:
        await team.reached("one")
        nvim.command("Stoneforge session")
        nvim.see(" 100\n")
        team.open("one")
        nvim.see(" 300\n", "Running")
        nvim.go_to("250")
        nvim.keys("i")
        nvim.see("<C-g> interrupt")
        nvim.keys("Count faster<Esc>:wq<CR>")
        nvim.see("Sent.")
        nvim.until(lambda: "Not yet delivered: Count faster" in nvim.text())
        assert nvim.lua(LINE) == "250"
        team.open("two")
        await team.needs("review")
        nvim.until(lambda: "**Review**" in nvim.text())
        assert "Count faster" in team.prompt(id)

        nvim.keys("r")
        nvim.see("ga approve", "round 1")
        await team.call("review.request-changes", id=id, message="Again")
        nvim.see("There is a newer version")
        await team.needs("review")
        nvim.keys("ga")
        nvim.until("vim.fn.execute('messages'):find('Reload first')")
        nvim.keys("r")
        nvim.see("round 2")
        nvim.keys("ga")
        await team.landed(id)

        nvim.until("vim.fn.tabpagenr('$') == 1")
        nvim.keys("q:Stoneforge delegate<CR>")
        task = await titled(team, "count to three")
        await until(lambda: team.launches(task.id))
        nvim.keys("gra")
        nvim.choose("Ask the director")
        nvim.see("<C-s> send")
        nvim.keys("Why three?<C-s>")
        nvim.see("director", "> Why three?")
