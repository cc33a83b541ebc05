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
