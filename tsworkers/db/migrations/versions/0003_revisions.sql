ALTER TYPE pauser ADD VALUE 'revision';

CREATE TYPE deletion AS ENUM ('begun', 'done');

ALTER TABLE workgraphs
    ADD COLUMN inputs_file TEXT,
    ADD COLUMN line INTEGER DEFAULT 0 NOT NULL,
    ADD COLUMN revision JSON,
    ADD COLUMN planning BOOLEAN DEFAULT false NOT NULL,
    ADD COLUMN outdated TEXT,
    ADD COLUMN deletion deletion;

CREATE INDEX ix_workgraphs_line ON workgraphs (line);

ALTER TABLE transformations
    ADD COLUMN reused BIGINT DEFAULT 0 NOT NULL,
    ADD COLUMN taking_over BOOLEAN DEFAULT false NOT NULL,
    ADD COLUMN recorded BOOLEAN DEFAULT false NOT NULL;

ALTER TABLE parcels ADD COLUMN reuses_id BIGINT, ADD COLUMN packed_last BOOLEAN;

ALTER TABLE pins ADD COLUMN since_parcel BIGINT DEFAULT 0 NOT NULL;

CREATE TABLE recorded_parcels (
    transformation_id INTEGER NOT NULL,
    id BIGINT NOT NULL,
    reuses_id BIGINT,
    input_count INTEGER NOT NULL,
    plan JSON,
    group_key BIGINT,
    packed_last BOOLEAN,
    PRIMARY KEY (transformation_id, id)
);

CREATE TABLE recorded_inputs (
    transformation_id INTEGER NOT NULL,
    id BIGINT NOT NULL,
    root_id BIGINT NOT NULL,
    parcel_id BIGINT,
    hash UUID NOT NULL,
    lfn TEXT,
    lfn_size BIGINT NOT NULL,
    events BIGINT NOT NULL,
    descriptor JSON NOT NULL,
    mask TEXT[],
    PRIMARY KEY (transformation_id, id)
);

CREATE TABLE planned_parcels (
    id BIGINT NOT NULL,
    transformation_id INTEGER NOT NULL,
    reuses_id BIGINT NOT NULL,
    hashes UUID[] NOT NULL,
    plan JSON,
    group_key BIGINT,
    packed_last BOOLEAN,
    outputs JSON NOT NULL,
    PRIMARY KEY (id)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_analyze_scale_factor = 0.05);

CREATE INDEX ix_planned_parcels_reuses_id ON planned_parcels (reuses_id);

CREATE TABLE planned_inputs (
    transformation_id INTEGER NOT NULL,
    hash UUID NOT NULL,
    parcel_id BIGINT NOT NULL,
    leads BOOLEAN NOT NULL,
    withheld BOOLEAN NOT NULL,
    portions JSON,
    PRIMARY KEY (transformation_id, hash)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_analyze_scale_factor = 0.05);

CREATE TABLE carried_inputs (
    transformation_id INTEGER NOT NULL,
    number BIGINT NOT NULL,
    lfn TEXT NOT NULL,
    lfn_size BIGINT NOT NULL,
    descriptor JSON NOT NULL,
    PRIMARY KEY (transformation_id, number)
);

CREATE TABLE reused_files (
    stream_id INTEGER NOT NULL,
    number BIGINT NOT NULL,
    file_id BIGINT NOT NULL,
    parcel_id BIGINT NOT NULL,
    name TEXT,
    delivered_before BOOLEAN NOT NULL,
    kept BOOLEAN NOT NULL,
    PRIMARY KEY (stream_id, number, file_id)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_analyze_scale_factor = 0.05);

CREATE INDEX ix_reused_files_file_id ON reused_files (file_id);

CREATE UNIQUE INDEX reused_files_by_name ON reused_files (name, stream_id) WHERE name IS NOT NULL;

CREATE TABLE withdrawals (
    file_id BIGINT NOT NULL,
    withdrawn BOOLEAN NOT NULL,
    reason TEXT,
    author TEXT NOT NULL,
    at TIMESTAMP WITH TIME ZONE DEFAULT clock_timestamp() NOT NULL,
    PRIMARY KEY (file_id)
);

-- Each workgraph begins a line of its own, so none is superseded by the upgrade.
UPDATE workgraphs SET line = key;

-- One that left out steps, and read another's outputs instead, builds on that one's line.
UPDATE workgraphs w SET revision = json_build_object('of', lender.id, 'lines', json_build_array(lender.line))
FROM borrowed_streams b JOIN streams s ON s.id = stream_id
    JOIN transformations t ON t.id = s.transformation_id JOIN workgraphs lender ON lender.key = t.workgraph_key
WHERE b.workgraph_key = w.key AND b.path = t.name || '/' || s.name;

-- One that fed only what another left joins that one's line.
WITH RECURSIVE remainders AS (
    SELECT t.workgraph_key AS key, earlier.workgraph_key AS earlier FROM transformations t
    JOIN transformations earlier ON earlier.id = (t.definition ->> 'remainder_of')::int
), chains AS (
    SELECT key, earlier, earlier AS first FROM remainders
    UNION ALL SELECT c.key, c.earlier, r.earlier FROM chains c JOIN remainders r ON r.key = c.first
)
UPDATE workgraphs w
SET line = first, revision = json_build_object('of', earlier.id, 'remaining', true),
    planning = w.status IN ('New', 'Scouting', 'Approving', 'ApprovingBlocked', 'Active', 'Finalizing')
FROM (SELECT key, earlier, min(first) AS first FROM chains GROUP BY 1, 2) c
    JOIN workgraphs earlier ON earlier.key = c.earlier
WHERE w.key = c.key;

-- If it is unfinished, it is fed what it passed over, and takes over those jobs.
UPDATE transformations t
SET feeder_state = '{}', feeder_stopped_by = nullif(feeder_stopped_by, 'exhaustion'), feeder_epoch = feeder_epoch + 1
FROM workgraphs w WHERE w.key = workgraph_key AND w.planning AND w.closing IS NULL AND w.status <> 'Finalizing';

UPDATE wakeups SET wanted = wanted + 1 WHERE role = 'steer' AND subject IN (SELECT key FROM workgraphs WHERE planning);

-- One that is closing is fed no more, and its feeder's replay would find what it passed over.
DELETE FROM actions a USING workgraphs w
WHERE w.key = a.workgraph_key AND w.planning AND a.name = 'ReconcileFeederInputs'
  AND (w.closing IS NOT NULL OR w.status = 'Finalizing') AND a.result IS DISTINCT FROM 'Failed';

UPDATE workgraphs SET planning = false WHERE closing IS NOT NULL OR status = 'Finalizing';

-- These pins were made from the catalogue, which may have moved on since the jobs ran. One vouches for
-- no job if its size is not what was fed, or its file was modified after it was packed or submitted.
WITH packed AS (
    SELECT t.workgraph_key, i.lfn, min(p.created_at) AS at, min(lfn_size) AS least, max(lfn_size) AS most
    FROM inputs i JOIN parcels p ON p.id = i.parcel_id JOIN transformations t ON t.id = i.transformation_id
    WHERE i.lfn IS NOT NULL AND i.parent_id IS NULL GROUP BY 1, 2
), late AS (
    SELECT p.workgraph_key, p.lfn FROM pins p JOIN workgraphs w ON w.key = p.workgraph_key
    LEFT JOIN packed ON packed.workgraph_key = p.workgraph_key AND packed.lfn COLLATE "C" = p.lfn
    WHERE p.transformation_id <> 0 OR (packed.least, packed.most) <> (p.size, p.size)
       OR CASE WHEN p.stamp ~ '^[0-9]+$'
               THEN p.stamp::numeric / 1e9 > extract(epoch FROM coalesce(packed.at, w.created_at)) END
)
UPDATE pins p SET since_parcel = (SELECT last_value FROM parcels_id_seq)
FROM late WHERE (p.workgraph_key, p.lfn) = (late.workgraph_key, late.lfn);
