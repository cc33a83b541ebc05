-- Times are Unix milliseconds. No environment value is ever stored.

CREATE TABLE tasks (
    -- Never reused, since ledger rows outlive their task.
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    supervisor  TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    state       TEXT NOT NULL,
    provider    TEXT NOT NULL,
    -- A task waits only for the slots of its own provider and pool.
    pool        INTEGER NOT NULL DEFAULT 0,
    model       TEXT,
    access      TEXT NOT NULL,
    cwd         TEXT,
    description TEXT NOT NULL,
    parent      TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    started_at  INTEGER,
    finished_at INTEGER,
    pid         INTEGER,
    cap         TEXT NOT NULL DEFAULT '{}',
    outcome     TEXT NOT NULL DEFAULT '{}',
    -- Cleared once the agent's last turn is over.
    takes_letters INTEGER NOT NULL DEFAULT 1,
    group_id    TEXT,
    -- JSON. Tasks with the same text share the workspace.
    workspace   TEXT,
    decision    TEXT,
    conversation TEXT REFERENCES conversations,
    -- NULL until a kept turn has reached its agent. Then the agent's name for the turn's end, or empty.
    mark        TEXT,
    replayed    INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX live_tasks ON tasks (provider, seq) WHERE finished_at IS NULL;
CREATE INDEX tasks_by_state ON tasks (state, seq);
CREATE INDEX tasks_by_group ON tasks (group_id) WHERE group_id IS NOT NULL;
CREATE INDEX tasks_by_workspace ON tasks (workspace) WHERE workspace IS NOT NULL;
CREATE INDEX tasks_by_conversation ON tasks (conversation) WHERE conversation IS NOT NULL;

CREATE TABLE conversations (
    id         TEXT PRIMARY KEY,
    provider   TEXT NOT NULL,
    -- Providers on one account share their agent's history.
    account    TEXT NOT NULL,
    thread     TEXT,
    title      TEXT NOT NULL,
    cwd        TEXT,
    updated_at INTEGER NOT NULL,
    -- JSON.
    beginning  TEXT NOT NULL,
    -- JSON, once a client has chosen any.
    options    TEXT,
    UNIQUE (account, thread)
) STRICT;

-- Large texts, apart from their task so that listing never reads them. They are in pieces, since SQLite
-- reaches the middle of a value only by way of its start.
CREATE TABLE texts (
    task  INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    part  TEXT NOT NULL,
    start INTEGER NOT NULL,
    body  BLOB NOT NULL,
    UNIQUE (task, part, start)
) STRICT;

CREATE TABLE events (
    cursor INTEGER PRIMARY KEY AUTOINCREMENT,
    task   INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    at     INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    call   TEXT,
    tool_kind TEXT,
    text   TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_task ON events (task);

-- What agents ask of a person. `body` and `reply` are JSON.
CREATE TABLE requests (
    id           TEXT NOT NULL UNIQUE,
    task         INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    body         TEXT NOT NULL,
    expires_at   INTEGER NOT NULL,
    is_announced INTEGER NOT NULL DEFAULT 0,
    reply        TEXT
) STRICT;
CREATE INDEX requests_by_task ON requests (task);

-- Messages for a running agent, as JSON.
CREATE TABLE letters (
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX letters_by_task ON letters (task);

-- One row for each model of each launch. NULL is unknown.
CREATE TABLE ledger (
    task          INTEGER NOT NULL,
    provider      TEXT NOT NULL,
    model         TEXT NOT NULL,
    account       TEXT NOT NULL,
    project       TEXT NOT NULL,
    parent        TEXT NOT NULL,
    launched_at   INTEGER NOT NULL,
    input_tokens  INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER,
    nano_credits  INTEGER,
    micro_usd     INTEGER,
    is_estimate   INTEGER NOT NULL,
    incomplete    INTEGER NOT NULL,
    PRIMARY KEY (task, provider, model)
) STRICT, WITHOUT ROWID;
-- With the amounts, so that a budget is added up from the index alone.
CREATE INDEX ledger_by_time ON ledger (launched_at, account, micro_usd, nano_credits, input_tokens, output_tokens);

-- A launch's cap, set aside from its account's budgets. When the launch ends, only
-- what it may have spent without reporting it stays, `settled`.
CREATE TABLE reservations (
    task        INTEGER NOT NULL,
    provider    TEXT NOT NULL,
    unit        TEXT NOT NULL,
    account     TEXT NOT NULL,
    launched_at INTEGER NOT NULL,
    amount      INTEGER NOT NULL,
    unreported  INTEGER NOT NULL DEFAULT 0,
    settled     INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (task, provider, unit)
) STRICT, WITHOUT ROWID;

CREATE TABLE plan_windows (
    account      TEXT NOT NULL,
    name         TEXT NOT NULL,
    used_percent REAL,
    resets_at    INTEGER,
    exhausted    INTEGER NOT NULL,
    -- Set when the window limits one model only.
    model        TEXT,
    PRIMARY KEY (account, name)
) STRICT, WITHOUT ROWID;
