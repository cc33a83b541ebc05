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
