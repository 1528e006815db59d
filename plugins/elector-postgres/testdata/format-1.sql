-- Format 1, as later releases must read it. Only the server's identity is filled in on loading.
SET ROLE remuda;
CREATE SCHEMA remuda;
CREATE TABLE remuda.format (version integer PRIMARY KEY);
CREATE TABLE remuda.clusters (
    name text PRIMARY KEY, term bigint NOT NULL DEFAULT 0, holder text NOT NULL DEFAULT '', address text NOT NULL DEFAULT '',
    nonce text, ttl interval NOT NULL, expires timestamptz NOT NULL, epoch bigint NOT NULL, commits bigint NOT NULL DEFAULT 0,
    confirmed bigint NOT NULL DEFAULT 0, doubt text, system bigint NOT NULL, timeline text NOT NULL,
    started timestamptz NOT NULL, synchronous boolean NOT NULL
);
CREATE TABLE remuda.ledger (
    cluster text NOT NULL REFERENCES remuda.clusters ON DELETE CASCADE, digest bytea NOT NULL, key bytea NOT NULL,
    value bytea NOT NULL, PRIMARY KEY (cluster, digest)
);
INSERT INTO remuda.format VALUES (1);
INSERT INTO remuda.clusters
SELECT 'test', 9000000000000, 'one', 'https://10.0.0.1:7460', 'B5QJ7XW2', '10s', '2255-03-14', 1790000000000, 2, 2,
    NULL, system_identifier, '00000001', pg_postmaster_start_time(), false
FROM pg_control_system();
INSERT INTO remuda.ledger VALUES
    ('test', sha256('groups/db'), 'groups/db', 'old'),
    ('test', sha256('groups/web'), 'groups/web', 'kept');
