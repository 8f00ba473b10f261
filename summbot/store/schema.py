"""The database's versions. A release only ever appends to this list. Times are microseconds since 1970."""

MIGRATIONS = [
    """
    CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

    CREATE TABLE rooms (
        id TEXT PRIMARY KEY, name TEXT NOT NULL,
        public INT NOT NULL, encrypted INT NOT NULL, shares_history INT NOT NULL
    );

    CREATE TABLE messages (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        room TEXT NOT NULL, time INT NOT NULL, author TEXT NOT NULL, is_bot INT NOT NULL,
        shared INT NOT NULL,  -- People who joined later may read it.
        words INT NOT NULL, mentions TEXT NOT NULL,
        id TEXT NOT NULL, thread TEXT, reply_to TEXT, unreadable INT NOT NULL,
        name TEXT NOT NULL, text TEXT NOT NULL,
        UNIQUE (room, id)
    );
    CREATE INDEX messages_in_order ON messages (room, time);
    CREATE INDEX messages_by_thread ON messages (room, thread) WHERE thread IS NOT NULL;

    -- Apart from `messages`, whose rows would otherwise grow and be copied from page to page.
    CREATE TABLE notes (
        seq INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
        room TEXT NOT NULL, time INT NOT NULL,
        topic TEXT,   -- NULL until linked.
        reader TEXT,  -- NULL until the present text has been read.
        meaning BLOB NOT NULL DEFAULT x'', role BLOB NOT NULL DEFAULT x''
    );
    CREATE INDEX notes_by_topic ON notes (room, topic, time) WHERE topic IS NOT NULL;
    CREATE INDEX notes_to_read ON notes (room, time) WHERE reader IS NULL;

    CREATE VIRTUAL TABLE search USING fts5(
        text, content = messages, content_rowid = seq, tokenize = 'porter unicode61 remove_diacritics 2'
    );

    -- The id is empty for an edit that cannot be undone, and the message's own for its first text.
    CREATE TABLE revisions (
        room TEXT NOT NULL, message TEXT NOT NULL, id TEXT NOT NULL, author TEXT NOT NULL,
        time INT NOT NULL, mentions TEXT NOT NULL, text TEXT NOT NULL,
        UNIQUE (room, message, id, author)
    );
    CREATE INDEX revisions_by_id ON revisions (room, id);

    -- What a late or repeated event must not bring back.
    CREATE TABLE tombstones (
        room TEXT, id TEXT, time INT NOT NULL, PRIMARY KEY (room, id)
    ) WITHOUT ROWID;
    CREATE TABLE forgotten (id TEXT PRIMARY KEY, time INT NOT NULL) WITHOUT ROWID;

    -- What makes work in progress stale. The topic is '' for a whole room, and NULL where nothing is cached.
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, room TEXT NOT NULL, topic TEXT,
        time INT NOT NULL DEFAULT (strftime('%s') * 1000000)
    );

    CREATE TABLE members (
        room TEXT, person TEXT,
        joined INT NOT NULL DEFAULT 0, departed INT NOT NULL DEFAULT 0, first_active INT,
        PRIMARY KEY (room, person)
    ) WITHOUT ROWID;
    CREATE INDEX members_by_person ON members (person);

    CREATE TABLE positions (
        room TEXT, person TEXT, upto INT NOT NULL, active INT NOT NULL, skipped_from INT, skipped_at INT,
        PRIMARY KEY (room, person)
    ) WITHOUT ROWID;
    CREATE INDEX positions_by_person ON positions (person);
    CREATE INDEX positions_in_order ON positions (room, upto);

    CREATE TABLE preferences (
        person TEXT PRIMARY KEY, off INT NOT NULL, length TEXT NOT NULL, follows TEXT NOT NULL,
        quiet_from TEXT, quiet_until TEXT, chosen_zone TEXT, platform_zone TEXT
    );
    CREATE TABLE mutes (person TEXT, room TEXT, PRIMARY KEY (person, room)) WITHOUT ROWID;

    -- The room is '' for all of the person's rooms.
    CREATE TABLE schedules (
        person TEXT, room TEXT, weekday INT, at TEXT NOT NULL, covered INT NOT NULL, due INT NOT NULL,
        PRIMARY KEY (person, room)
    );
    CREATE INDEX schedules_in_order ON schedules (due);

    CREATE TABLE verdicts (
        person TEXT, sent INT, room TEXT NOT NULL, reason TEXT NOT NULL, time INT NOT NULL,
        PRIMARY KEY (person, sent)
    );
    CREATE TABLE feedback (
        card TEXT, person TEXT, useful INT NOT NULL, time INT NOT NULL, PRIMARY KEY (card, person)
    );

    CREATE TABLE outbox (
        key TEXT PRIMARY KEY, recipient TEXT NOT NULL, cause TEXT NOT NULL, request TEXT NOT NULL,
        created INT NOT NULL, due INT NOT NULL, stage TEXT NOT NULL DEFAULT 'send',
        attempted INT NOT NULL DEFAULT 0, failures INT NOT NULL DEFAULT 0,
        handle TEXT, rooms TEXT NOT NULL DEFAULT '[]', rest INT NOT NULL DEFAULT 0
    );
    CREATE INDEX outbox_by_recipient ON outbox (recipient, created);
    CREATE INDEX outbox_by_handle ON outbox (handle) WHERE handle IS NOT NULL;
    CREATE INDEX outbox_waiting ON outbox (stage, due) WHERE stage != 'done';
    """,
    "ALTER TABLE preferences ADD COLUMN audience TEXT NOT NULL DEFAULT 'standard'",
]
