"""What `sf --help` says: each first word, by section, with its purpose in one line."""

SECTIONS = {
    "Start": {
        "demo": "Watch scripted agents work on a sample repository.",
        "run": "Have agents do a task, or all open ones, and watch them.",
        "status": "Show what needs you, what is working and what has landed.",
        "init": "Set up a workspace to share through git.",
    },
    "Plan the work": {
        "task": "Create, list, change, hand out and approve tasks.",
        "plan": "Group tasks, and hold them as a draft until you agree.",
        "dependency": "Make tasks wait for each other, and see why they wait.",
        "director": "Ask the agent that plans.",
        "playbook": "Keep templates for work that repeats.",
        "workflow": "Make tasks from a playbook, and follow them.",
    },
    "Find and change anything": {
        "show": "Show an element, its text and what it waits for.",
        "list": "List elements of any type.",
        "search": "Search tasks, plans, documents and messages.",
        "history": "Show who changed an element, when and how.",
        "update": "Change an element's fields.",
        "delete": "Delete an element. Its history stays.",
    },
    "Run the agents": {
        "serve": "Hand out open tasks as they come, until stopped.",
        "daemon": "Start, stop or pause the handing out, in the background.",
        "dispatch": "Give one task to one agent.",
        "agent": "Register, start, stop and talk to agents.",
        "session": "Read, interrupt and resume what an agent is doing.",
        "pool": "Limit how many agents of a kind work at once.",
        "steward": "Run the agents that act on a schedule or an event.",
    },
    "Stay in control": {
        "attention": "List and dismiss what waits for you.",
        "trust": "See what this workspace would run, and consent to it.",
        "permission": "Answer agents' requests to act outside their sandbox.",
        "budget": "Let work go on past a spending limit.",
        "metrics": "Show cost, tokens, time and first-pass rate.",
    },
    "Review and land": {
        "review": "Read a task's change, comment on it and send it back.",
        "queue": "List the tasks that wait to land, and why.",
        "merge": "Test, fix and land finished tasks by hand.",
        "overlap": "See where agents are changing the same files.",
    },
    "Talk and write": {
        "inbox": "Read your direct messages, mentions and replies.",
        "message": "Send messages and read threads.",
        "channel": "Create and join the places where messages go.",
        "document": "Write documents, with every version kept.",
        "library": "Group documents.",
        "docs": "Keep the index of the project's documents.",
    },
    "Work with others": {
        "sync": "Commit, import and export the files that git shares.",
        "entity": "Register people and systems, and who reports to whom.",
        "team": "Group entities, to assign tasks to.",
        "identity": "See who you are, and sign your writes.",
    },
    "Connect other tools": {
        "lsp": "Serve an editor, as a language server on stdio.",
        "mcp": "Serve your own coding agent, as an MCP server on stdio.",
        "view": "Write the board, the inbox or a task as a Markdown file.",
        "completion": "Print the completion script for a shell.",
    },
    "Look after the workspace": {
        "config": "Show and change settings.",
        "doctor": "Check the workspace, and say how to mend any fault.",
        "stats": "Count tasks, elements and dependencies.",
        "gc": "Remove old transcripts, logs and copies of landed work.",
        "purge": "Erase an element for good, such as a pasted secret.",
    },
}
# For a noun with too many verbs for one list.
VERB_SECTIONS = {
    "task": {
        "Write": "create update describe assign activate defer undefer close reopen delete",
        "Read": "show list ready blocked backlog board",
        "Hand to agents": "delegate accept prompt answer retry open restore",
        "Land": "approve reject merge merge-status sync revert",
        "For the agent that has the task": "complete ask handoff",
    }
}
PURPOSES = {word: purpose for words in SECTIONS.values() for word, purpose in words.items()}
