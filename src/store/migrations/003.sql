-- The task that it continues, forks or replays, and the one that it runs again.
ALTER TABLE tasks ADD COLUMN follows TEXT REFERENCES tasks (id) ON DELETE SET NULL;
ALTER TABLE tasks ADD COLUMN retry_of TEXT REFERENCES tasks (id) ON DELETE SET NULL;
CREATE INDEX tasks_by_followed ON tasks (follows) WHERE follows IS NOT NULL;
CREATE INDEX tasks_by_retried ON tasks (retry_of) WHERE retry_of IS NOT NULL;
UPDATE tasks SET follows = (
    SELECT id FROM tasks AS earlier WHERE earlier.conversation = tasks.conversation AND earlier.seq < tasks.seq
    ORDER BY earlier.seq DESC LIMIT 1
) WHERE conversation IS NOT NULL;

-- What the task's commands may reach unasked, as a JSON list.
ALTER TABLE tasks ADD COLUMN network TEXT NOT NULL DEFAULT '[]';

-- The directory in which the task's caller worked.
ALTER TABLE tasks ADD COLUMN started_from TEXT;
ALTER TABLE tasks ADD COLUMN is_review INTEGER NOT NULL DEFAULT 0;

-- How a `write` task's work fared. Like the ledger, it outlives the task.
CREATE TABLE verdicts (
    task        INTEGER PRIMARY KEY,
    provider    TEXT NOT NULL,
    check_state TEXT,
    -- Whether it left changes in a copy, and whether any of them are applied.
    has_changes INTEGER NOT NULL DEFAULT 0,
    is_applied  INTEGER NOT NULL DEFAULT 0
) STRICT;
WITH parts AS (
    SELECT task, part, group_concat(CAST(body AS TEXT), '' ORDER BY start) AS json FROM texts
    WHERE part IN ('check', 'changes') GROUP BY task, part
)
INSERT INTO verdicts
SELECT seq, provider,
    max(iif(part = 'check', json ->> 'state', NULL)),
    max(part = 'changes' AND json ->> 'files_changed' > 0 AND NOT json ->> 'in_place'),
    decision IS 'applied'
FROM tasks JOIN parts ON task = seq WHERE json_valid(json) GROUP BY seq;

-- The words of each task, under its `seq`, with no copy of its texts. A search brings it up to date, so that no
-- task's start or end has to.
CREATE VIRTUAL TABLE task_words USING fts5 (
    text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
);
-- `gc` merges the index once, when it has removed all that it will.
INSERT INTO task_words (task_words, rank) VALUES ('deletemerge', 0);

-- Tasks that were indexed before their end, with the provider that had them then.
CREATE TABLE partly_indexed (
    task     INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    provider TEXT NOT NULL
) STRICT;
