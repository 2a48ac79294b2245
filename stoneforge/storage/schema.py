"""The cache's tables. The version follows from their text, so any change rebuilds old caches."""

import zlib

SCHEMA = """
CREATE TABLE state (
    journal TEXT,                -- which journal this is a projection of
    cursor INTEGER,              -- and how much of it
    files TEXT DEFAULT '',       -- the sync files as last seen
    offered INTEGER DEFAULT 0,   -- their lines that wait for an explicit import
    cycles TEXT DEFAULT '[]',    -- null when edges have arrived since they were looked for
    searched INTEGER DEFAULT 0   -- how much of the journal the search index holds
);

CREATE TABLE lines (
    offset INTEGER PRIMARY KEY, length INTEGER, subject TEXT, type TEXT, digest TEXT,
    hash TEXT,                   -- null for upstream's lines
    adopts TEXT, batch TEXT, place INTEGER, size INTEGER, signed INTEGER,
    local_actor TEXT,            -- null unless written in this clone
    changed TEXT                 -- null unless written in this clone on top of another line
);
CREATE INDEX lines_by_subject ON lines (subject);
CREATE INDEX lines_by_batch ON lines (batch) WHERE batch IS NOT NULL;
CREATE TABLE unexported (offset INTEGER PRIMARY KEY);

CREATE TABLE elements (
    id TEXT NOT NULL, type TEXT, status TEXT, priority INTEGER, deleted INTEGER,
    done INTEGER, scheduled TEXT, ephemeral INTEGER,
    name TEXT,                   -- the title or name, case-folded
    created_at TEXT, updated_at TEXT, created_by TEXT, assignee TEXT, task_type TEXT,
    tags TEXT,                   -- each between newlines
    ref TEXT,                    -- the document that holds its description or content
    source TEXT,                 -- metadata.source.path
    heads TEXT,
    -- Derived. Times are bounds, not verdicts, so the passing of time changes no row.
    effective INTEGER,
    blocked_until TEXT DEFAULT '',
    ready_at TEXT DEFAULT '~',
    in_ephemeral INTEGER DEFAULT 0,
    standalone INTEGER DEFAULT 0,  -- a document that is no element's `ref`
    body TEXT
);
CREATE UNIQUE INDEX by_id ON elements (id);
CREATE INDEX by_age ON elements (type, deleted, created_at, id, status, name, tags);
CREATE INDEX by_status ON elements
    (status, priority, created_at, id, in_ephemeral, ready_at, effective, updated_at, name, tags)
    WHERE type = 'task' AND deleted = 0;
CREATE INDEX by_name ON elements (type, name) WHERE type != 'task' AND name != '';
CREATE INDEX by_assignee ON elements (assignee) WHERE assignee IS NOT NULL;
CREATE INDEX by_ref ON elements (ref) WHERE ref IS NOT NULL;
CREATE INDEX standalone ON elements (type, created_at) WHERE standalone;
CREATE INDEX by_source ON elements (source) WHERE source IS NOT NULL;
CREATE INDEX by_schedule ON elements (scheduled) WHERE scheduled > '' AND NOT done;
CREATE INDEX ready ON elements
    (effective, priority, created_at DESC, id, ready_at, in_ephemeral, status, assignee)
    WHERE ready_at < '~';
CREATE INDEX ready_whole ON elements  -- a long list is read in one run, not from all over the table
    (effective, priority, created_at DESC, id, ready_at, in_ephemeral, body) WHERE ready_at < '~';
CREATE INDEX blocked ON elements (created_at, id, blocked_until)
    WHERE blocked_until > '' AND type = 'task';
CREATE INDEX by_channel ON elements (json_extract(body, '$.channelId'), created_at)
    WHERE type = 'message';
CREATE INDEX by_thread ON elements (json_extract(body, '$.threadId'), created_at)
    WHERE type = 'message';

CREATE TABLE edges (
    blocked TEXT, type TEXT, blocker TEXT, created_at TEXT, created_by TEXT,
    until TEXT,                  -- when a gate opens
    body TEXT,                   -- null when the columns say it all
    PRIMARY KEY (blocked, type, blocker)
) WITHOUT ROWID;
CREATE INDEX edges_by_blocker ON edges (blocker, type);
CREATE INDEX timers ON edges (until) WHERE until IS NOT NULL;

CREATE TABLE held (id TEXT, batch TEXT, PRIMARY KEY (id, batch)) WITHOUT ROWID;
CREATE TABLE waived (batch TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE conflicts (subject TEXT PRIMARY KEY, fields TEXT) WITHOUT ROWID;
CREATE TABLE bad_lines (kind TEXT, message TEXT, file TEXT, line INTEGER);

CREATE TABLE searchable (n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, document TEXT);
CREATE VIRTUAL TABLE search USING fts5 (
    title, text, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
INSERT INTO search (search, rank) VALUES ('automerge', 16);  -- or a large index is merged thrice
"""

VERSION = zlib.crc32(SCHEMA.encode()) >> 1
