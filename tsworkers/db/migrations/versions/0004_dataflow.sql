-- Rows that have no place keep the order in which they came.
ALTER TABLE inputs ADD COLUMN place TEXT COLLATE "C";

ALTER TABLE recorded_inputs ADD COLUMN place TEXT COLLATE "C";

ALTER TABLE carried_inputs ADD COLUMN place TEXT COLLATE "C";

ALTER TABLE shared_inputs ADD COLUMN place TEXT COLLATE "C";

ALTER TABLE partners ADD COLUMN place TEXT COLLATE "C";

ALTER TABLE reused_files ADD COLUMN place TEXT COLLATE "C";

ALTER TABLE files ADD COLUMN place TEXT COLLATE "C", ADD COLUMN format TEXT;

-- A list was fed in the order of its paths, and is now fed row by row, so its bookmark means nothing.
-- It is read again from the top. No row is fed twice.
UPDATE transformations SET feeder_state = (feeder_state::jsonb - 'last')::json, feeder_epoch = feeder_epoch + 1
WHERE feeder_name = 'Files' AND feeder_args ->> 'list' IS NOT NULL;


ALTER TABLE inputs ADD COLUMN memory_base_mb INTEGER DEFAULT 0 NOT NULL;

ALTER TABLE workers
    ADD COLUMN disk_mb INTEGER DEFAULT 0 NOT NULL,
    ADD COLUMN gpus INTEGER DEFAULT 0 NOT NULL;

ALTER TABLE worker_jobs
    ADD COLUMN disk_mb INTEGER DEFAULT 0 NOT NULL,
    ADD COLUMN gpus INTEGER DEFAULT 0 NOT NULL;
