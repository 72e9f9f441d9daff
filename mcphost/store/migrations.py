"""The store's format. Entry N takes it from version N to N + 1. Never edit one that was released: add the next."""

MIGRATIONS = [
    """
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, command TEXT NOT NULL, conversation TEXT,
        server TEXT, tool TEXT NOT NULL, arguments TEXT, decision TEXT, rule TEXT, outcome TEXT NOT NULL, seconds REAL
    );
    CREATE INDEX audit_by_conversation ON audit (conversation) WHERE conversation IS NOT NULL;
    CREATE TABLE conversations (
        id TEXT PRIMARY KEY, command TEXT NOT NULL, folder TEXT NOT NULL, model TEXT NOT NULL,
        title TEXT NOT NULL, updated REAL NOT NULL
    );
    CREATE INDEX conversations_by_time ON conversations (updated);
    CREATE TABLE steps (
        id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, position INTEGER NOT NULL, words TEXT, step BLOB NOT NULL,
        UNIQUE (conversation, position)
    );
    CREATE TABLE inputs (id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, text TEXT NOT NULL);
    CREATE TABLE grants (
        server TEXT NOT NULL, tool TEXT NOT NULL, launch TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (server, tool, launch)
    );
    CREATE TABLE memory (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key))
    """,
    # Steps of more kinds. `script` is the id of the script that made a call. `servers` is the JSON of a
    # conversation's `UsedServers`, and `cost` and `known_cost` are those of its `Usage`.
    # `audit_parts` names more tables like `audit`, so a later change to its columns must reach those too.
    # `within` is the folder that a grant is limited to.
    # `usage` starts with the tokens of the saved conversations, whose steps have no time of their own and no cost.
    """
    ALTER TABLE audit ADD COLUMN script TEXT;
    CREATE TABLE audit_parts (
        last_id INTEGER PRIMARY KEY, name TEXT NOT NULL, earliest REAL NOT NULL, latest REAL NOT NULL
    );
    ALTER TABLE conversations ADD COLUMN servers TEXT;
    ALTER TABLE conversations ADD COLUMN cost REAL;
    ALTER TABLE conversations ADD COLUMN known_cost REAL NOT NULL DEFAULT 0;
    CREATE INDEX conversations_by_folder ON conversations (folder, updated);
    CREATE INDEX inputs_by_conversation ON inputs (conversation);
    ALTER TABLE grants RENAME TO old_grants;
    CREATE TABLE grants (
        server TEXT NOT NULL, tool TEXT NOT NULL, launch TEXT NOT NULL, within TEXT NOT NULL DEFAULT '',
        body TEXT NOT NULL, PRIMARY KEY (server, tool, launch, within)
    );
    INSERT INTO grants (server, tool, launch, body) SELECT server, tool, launch, body FROM old_grants ORDER BY rowid;
    DROP TABLE old_grants;
    CREATE TABLE usage (
        time REAL NOT NULL, model TEXT NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL, cache_write_tokens INTEGER NOT NULL, cost REAL, unreported INTEGER NOT NULL
    );
    INSERT INTO usage SELECT updated, model, input_tokens, coalesce(output_tokens, 0), 0, 0, NULL, 0 FROM (
        SELECT updated, model,
            json_extract(body, '$.usage.input_tokens') AS input_tokens,
            json_extract(body, '$.usage.output_tokens') AS output_tokens
        FROM conversations JOIN (
            SELECT conversation, CASE WHEN json_valid(CAST(step AS TEXT)) THEN CAST(step AS TEXT) END AS body FROM steps
        ) ON conversation = id
    ) WHERE input_tokens > 0
    """,
]
