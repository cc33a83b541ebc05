-- Tasks share a workspace by its id, and no longer by the text of its JSON.
ALTER TABLE tasks ADD COLUMN workspace_id TEXT AS ((workspace ->> 'site') || '/' || (workspace ->> 'slot'));
DROP INDEX tasks_by_workspace;
CREATE INDEX tasks_by_workspace ON tasks (workspace_id) WHERE workspace_id IS NOT NULL;

-- A conversation begins with the same options as a task has, and with its workspace beside them.
UPDATE conversations SET beginning = json_remove(
    json_set(
        beginning,
        '$.options', json_remove(beginning -> '$.settings', '$.workspace'),
        '$.workspace', beginning -> '$.settings.workspace'
    ),
    '$.settings'
);

-- A door of 0.1.0 that still runs would go on adding conversations in the old form, which nothing can read.
CREATE TRIGGER refuse_old_conversations BEFORE INSERT ON conversations
WHEN NEW.beginning -> '$.options' IS NULL
BEGIN
    SELECT RAISE(ABORT, 'errand was upgraded, so this process must be restarted');
END;

-- Whether a turn has asked for more access than `options` holds, since that access was chosen.
ALTER TABLE conversations ADD COLUMN is_access_raised INTEGER NOT NULL DEFAULT 0;
