ALTER TABLE files RENAME COLUMN modified_ns TO stamp;
ALTER TABLE files ALTER COLUMN stamp TYPE TEXT, ADD COLUMN executable BOOLEAN;
ALTER TABLE replicas ADD COLUMN stamp TEXT, ADD COLUMN copied BOOLEAN DEFAULT false NOT NULL;
ALTER TABLE transformations ADD COLUMN holds JSONB DEFAULT '{}' NOT NULL;
ALTER TABLE parcels ADD COLUMN kept_outputs JSON, ADD COLUMN group_key BIGINT;
CREATE INDEX parcels_by_group ON parcels (group_key) WHERE group_key IS NOT NULL;
CREATE INDEX inputs_added_by_hand ON inputs (transformation_id) WHERE mask = '{}';

CREATE TABLE pins (
    lfn TEXT COLLATE "C" NOT NULL,
    workgraph_key INTEGER NOT NULL,
    transformation_id INTEGER NOT NULL,
    size BIGINT NOT NULL,
    stamp TEXT,
    checksum TEXT,
    secondary JSONB,
    location JSON,
    awaited_by INTEGER,
    PRIMARY KEY (lfn, workgraph_key, transformation_id)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_analyze_scale_factor = 0.05);
CREATE INDEX ix_pins_workgraph_key ON pins (workgraph_key);
CREATE INDEX pins_of_folders ON pins (lfn) WHERE location IS NOT NULL;
CREATE INDEX pins_awaited ON pins (awaited_by) WHERE awaited_by IS NOT NULL;

CREATE TABLE storage_elements (
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    PRIMARY KEY (name, url)
);

-- An output and a copy had no stamp. Each gets one when its checksum is next confirmed.
UPDATE replicas r SET copied = true FROM files f
WHERE f.id = r.file_id
  AND r.path = CASE WHEN starts_with(f.lfn, '/workgraphs/') THEN f.lfn ELSE '/replicas' || f.lfn END;
UPDATE replicas r SET stamp = f.stamp FROM files f
WHERE f.id = r.file_id AND NOT r.copied AND f.stamp IS NOT NULL;

-- Each workgraph works with what the catalogue has of its inputs and constants.
CREATE TEMPORARY TABLE constants ON COMMIT DROP AS
SELECT workgraph_key, value FROM transformations,
    jsonb_path_query((definition -> 'constants')::jsonb, 'strict $.** ? (@.type() == "object")') value
WHERE status NOT IN ('Archived', 'Cancelled');

INSERT INTO pins (lfn, workgraph_key, transformation_id, size, stamp, checksum)
SELECT f.lfn, workgraph_key, 0, size, stamp, checksum FROM files f JOIN (
    SELECT workgraph_key, lfn FROM inputs JOIN transformations t ON t.id = transformation_id
    WHERE (definition ->> 'evaluates')::boolean OR mask = '{}'
    UNION SELECT workgraph_key, value ->> 'lfn' FROM constants WHERE value ->> 'class' IN ('File', 'URL')
) used ON f.lfn = used.lfn COLLATE "C";

INSERT INTO pins (lfn, workgraph_key, transformation_id, size, location)
SELECT CASE WHEN storage = 'host' THEN path ELSE '/' || storage || path END, workgraph_key, 0, 0,
    json_build_array(storage, path)
FROM (
    SELECT workgraph_key, value #>> '{replicas,0,0}' AS storage,
        rtrim(value #>> '{replicas,0,1}', '/') || '/' AS path
    FROM constants WHERE value ->> 'class' = 'Directory' AND value -> 'replicas' IS NOT NULL
) folders
ON CONFLICT DO NOTHING;

-- A cell is part of an input's identity, so these go on reading `3.0` as 3.
UPDATE transformations SET feeder_args = (feeder_args::jsonb || '{"decimals_as_numbers": true}')::json
WHERE feeder_name = 'Files' AND feeder_args ->> 'list' IS NOT NULL;

-- A range now finds the run `0099`, which these may have passed over. Nothing is fed twice.
UPDATE transformations SET feeder_state = '{}' WHERE feeder_name = 'Query' AND feeder_stopped_by IS NULL;

-- These jobs were described without their files' versions. Their inputs are packed again.
UPDATE worker_jobs
SET state = 'ended', job = NULL, outcome = '{"ending": "lost", "reason": "tsworkers was upgraded"}'
WHERE state <> 'ended';
