"""The tables, as numbered migrations in SQL that SQLite and PostgreSQL both accept.

Migration n takes a store from version n - 1 to n. One that has been released never changes, nor
does the form of a snapshot or a journal entry without a new one.
"""

MIGRATIONS: list[list[str]] = [
    [
        "CREATE TABLE optimist_schema (version INTEGER NOT NULL)",
        "INSERT INTO optimist_schema VALUES (0)",
        """CREATE TABLE optimist_bandits (
            id BIGINT PRIMARY KEY,
            name TEXT NOT NULL UNIQUE,
            revision BIGINT NOT NULL,
            checksum BIGINT NOT NULL,
            snapshot TEXT NOT NULL
        )""",
        """CREATE TABLE optimist_journal (
            bandit BIGINT NOT NULL,
            revision BIGINT NOT NULL,
            checksum BIGINT NOT NULL,
            entry TEXT NOT NULL,
            PRIMARY KEY (bandit, revision)
        ) {clustered}""",
        """CREATE TABLE optimist_decisions (
            bandit BIGINT NOT NULL,
            number BIGINT NOT NULL,
            token TEXT NOT NULL,
            time DOUBLE PRECISION NOT NULL,
            arm INTEGER NOT NULL,
            probability DOUBLE PRECISION,
            reward DOUBLE PRECISION,
            unit TEXT,
            request TEXT,
            PRIMARY KEY (bandit, number)
        ) {clustered}""",
        """CREATE INDEX optimist_units ON optimist_decisions (bandit, unit, number)
            WHERE unit IS NOT NULL""",
        """CREATE INDEX optimist_requests ON optimist_decisions (bandit, request, number)
            WHERE request IS NOT NULL""",
    ],
    # The tables are the same. Snapshots and events have fields that version 1 cannot read.
    [],
]
