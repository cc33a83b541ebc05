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
