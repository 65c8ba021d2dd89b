-- Tables are private and named in the singular; the views, in the plural, are the public interface.

CREATE TABLE run (
    key           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    started_at    TEXT NOT NULL,
    kind          TEXT NOT NULL,
    group_id      TEXT,
    agent         TEXT NOT NULL,
    agent_model   TEXT,
    agent_version TEXT,
    git_sha       TEXT,
    git_branch    TEXT,
    git_changes   TEXT,
    record        TEXT NOT NULL
);
CREATE INDEX run_by_time ON run (started_at);
CREATE INDEX run_by_commit ON run (git_sha);
CREATE INDEX run_by_group ON run (group_id);
CREATE INDEX run_by_agent ON run (agent, started_at, agent_model);

CREATE TABLE snapshot (
    hash    TEXT PRIMARY KEY,
    content TEXT NOT NULL
);

CREATE TABLE grading (
    key        INTEGER PRIMARY KEY,
    run        INTEGER NOT NULL REFERENCES run,
    purpose    TEXT NOT NULL,
    cases_hash TEXT NOT NULL,
    judge_hash TEXT,
    record     TEXT NOT NULL
);
CREATE INDEX grading_by_run ON grading (run);
CREATE INDEX grading_audits ON grading (key) WHERE purpose = 'audit';

-- A case has the same position in every grading of its run.
CREATE TABLE planned_case (
    grading      INTEGER NOT NULL REFERENCES grading,
    position     INTEGER NOT NULL,
    case_id      TEXT NOT NULL,
    input_hash   TEXT,
    grading_hash TEXT,
    record       TEXT NOT NULL,
    UNIQUE (grading, position)
);
CREATE UNIQUE INDEX planned_case_by_id ON planned_case (grading, case_id);

-- What a gate or a baseline set out to do, so that `resume` can carry it on.
CREATE TABLE policy (
    run    INTEGER PRIMARY KEY REFERENCES run,
    record TEXT NOT NULL
);

-- Written once. The record comes last, so that reading the figures does not read the replies.
CREATE TABLE trial (
    run           INTEGER NOT NULL REFERENCES run,
    repeat        INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    attempt       INTEGER NOT NULL,
    id            TEXT NOT NULL,
    seconds       REAL,
    input_tokens  INTEGER,
    output_tokens INTEGER,
    cost          REAL,
    tool_calls    INTEGER,
    claimed_done  INTEGER,
    user_cost     REAL DEFAULT 0,
    record        TEXT NOT NULL,
    UNIQUE (run, repeat, position, attempt)
);

-- Appended, never edited. Rows with a cache key are also the verdict cache.
CREATE TABLE verdict (
    grading       INTEGER NOT NULL REFERENCES grading,
    repeat        INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    attempt       INTEGER NOT NULL,
    rung          TEXT,
    cached        INTEGER NOT NULL,
    input_tokens  INTEGER,
    output_tokens INTEGER,
    cost          REAL,
    cache_key     TEXT,
    record        TEXT NOT NULL
);
CREATE INDEX verdict_by_slot ON verdict (grading, repeat, position);
CREATE INDEX verdict_by_cache_key ON verdict (cache_key) WHERE cache_key IS NOT NULL;

-- One row for each planned trial, from before the first call: the fold of its verdicts so far.
-- A retry is a trial that was chosen by earlier results, and so stays out of every rate.
CREATE TABLE outcome (
    grading   INTEGER NOT NULL REFERENCES grading,
    position  INTEGER NOT NULL,
    repeat    INTEGER NOT NULL,
    attempt   INTEGER NOT NULL DEFAULT 0,
    retry     INTEGER NOT NULL DEFAULT 0,
    -- Not IN (…), for which SQLite builds a table at every write.
    status    TEXT NOT NULL DEFAULT 'pending'
        CHECK (status = 'pass' OR status = 'fail' OR status = 'error' OR status = 'pending'),
    graded_by TEXT,
    reason    TEXT,
    blame     TEXT,
    PRIMARY KEY (grading, position, repeat)
) WITHOUT ROWID;
CREATE INDEX outcome_pending ON outcome (grading, repeat, position) WHERE status = 'pending';

-- A person's label belongs to a trial and a criterion, and so outlives a grading.
CREATE TABLE label (
    run         INTEGER NOT NULL REFERENCES run,
    position    INTEGER NOT NULL,
    repeat      INTEGER NOT NULL,
    attempt     INTEGER NOT NULL,
    criterion   TEXT NOT NULL,
    labelled_at TEXT NOT NULL,
    record      TEXT NOT NULL,
    UNIQUE (run, position, repeat, attempt, criterion)
);

-- The fold of a trial's verdicts and its labels, where it has a label that applies.
CREATE TABLE reviewed (
    grading   INTEGER NOT NULL REFERENCES grading,
    position  INTEGER NOT NULL,
    repeat    INTEGER NOT NULL,
    status    TEXT NOT NULL,
    graded_by TEXT,
    reason    TEXT,
    blame     TEXT,
    PRIMARY KEY (grading, position, repeat)
) WITHOUT ROWID;

CREATE TABLE calibration (
    key        INTEGER PRIMARY KEY,
    judge_hash TEXT NOT NULL,
    figures    TEXT NOT NULL,
    record     TEXT NOT NULL
);
CREATE INDEX calibration_by_judge ON calibration (judge_hash);

-- The rest of the verdict cache: verdicts on labelled examples, which have no trial.
CREATE TABLE example_verdict (
    cache_key TEXT PRIMARY KEY,
    record    TEXT NOT NULL
);

-- A provider's batch, from before it is submitted until its answers are collected.
CREATE TABLE batch (
    token      TEXT PRIMARY KEY,
    run        INTEGER NOT NULL REFERENCES run,
    judge_hash TEXT NOT NULL,
    record     TEXT NOT NULL
);

-- Collected answers on their way to the trials that asked. `final` is 0 while an error may be retried.
CREATE TABLE batch_answer (
    cache_key TEXT PRIMARY KEY,
    final     INTEGER NOT NULL,
    record    TEXT NOT NULL
);

-- Outcomes with people's labels laid over them.
CREATE VIEW shown_outcome AS
SELECT o.grading, o.position, o.repeat, o.attempt, o.retry,
       coalesce(h.status, o.status) AS status, coalesce(h.graded_by, o.graded_by) AS graded_by,
       coalesce(h.reason, o.reason) AS reason, iif(h.status IS NULL, o.blame, h.blame) AS blame
FROM outcome o
LEFT JOIN reviewed h ON h.grading = o.grading AND h.position = o.position AND h.repeat = o.repeat;

-- A run shows its newest complete grading, or its newest if none is complete.
CREATE VIEW shown_run AS
SELECT run.*, (
    SELECT g.key FROM grading g
    WHERE g.run = run.key AND g.purpose = 'result'
    ORDER BY EXISTS (SELECT 1 FROM outcome INDEXED BY outcome_pending
                     WHERE grading = g.key AND status = 'pending'), g.key DESC
    LIMIT 1
) AS grading
FROM run;

CREATE VIEW runs AS
SELECT id AS run_id, started_at AS ran_at, git_sha, agent_model, agent, agent_version, kind,
       git_branch, git_changes,
       NOT EXISTS (SELECT 1 FROM outcome INDEXED BY outcome_pending
                        WHERE grading = r.grading AND status = 'pending')
           AS finished
FROM shown_run r;

-- A case is told by its worst trial, and among equals by one that a person labelled. SQLite takes
-- the bare columns from the row that min() picks.
CREATE VIEW results AS
SELECT run_id, ran_at, git_sha, agent_model, case_id, passed, graded_by, reason,
       status, passes, trials, agent
FROM (
    SELECT r.id AS run_id, r.started_at AS ran_at, r.git_sha, r.agent_model, r.agent, c.case_id,
           sum(o.status = 'pass') = count(*) AS passed, o.graded_by, o.reason, o.status,
           sum(o.status = 'pass') AS passes, count(*) AS trials,
           min(instr('fail error pending pass', o.status) * 1000000
               + (o.graded_by IS NOT 'human') * 500000 + o.repeat)
    FROM shown_run r
    CROSS JOIN planned_case c ON c.grading = r.grading
    CROSS JOIN shown_outcome o ON o.grading = c.grading AND o.position = c.position
    WHERE NOT o.retry
    GROUP BY r.id, c.position
);

CREATE VIEW trials AS
SELECT r.id AS run_id, r.started_at AS ran_at, r.git_sha, r.agent, c.case_id,
       o.repeat + 1 AS repeat, t.id AS trial_id, o.status, o.graded_by, o.reason, o.blame,
       t.seconds, t.input_tokens, t.output_tokens, t.cost, t.user_cost, t.tool_calls,
       t.claimed_done, o.retry,
       json_extract(t.record, '$.replies[#-1].model') AS model,
       json_extract(t.record, '$.replies[#-1].output') AS output,
       json_extract(t.record, '$.replies') AS replies,
       json_extract(t.record, '$.user.turns') AS user_turns
FROM shown_run r
CROSS JOIN planned_case c ON c.grading = r.grading
CROSS JOIN shown_outcome o ON o.grading = c.grading AND o.position = c.position
LEFT JOIN trial t
    ON t.run = r.key AND t.repeat = o.repeat AND t.position = o.position AND t.attempt = o.attempt;

-- Each label, beside what the judge had said when it was given.
CREATE VIEW agreement AS
SELECT r.id AS run_id, c.case_id, l.repeat + 1 AS repeat, t.id AS trial_id, l.criterion,
       json_extract(l.record, '$.human') AS human,
       json_extract(l.record, '$.judge.status') AS judge,
       json_extract(l.record, '$.human') = json_extract(l.record, '$.judge.status') AS agreed,
       json_extract(l.record, '$.judge.graded_by') AS judge_model,
       json_extract(l.record, '$.judge.reason') AS reason,
       json_extract(l.record, '$.note') AS note,
       json_extract(l.record, '$.weight') AS weight, l.labelled_at
FROM label l
CROSS JOIN shown_run r ON r.key = l.run
CROSS JOIN planned_case c ON c.grading = r.grading AND c.position = l.position
CROSS JOIN trial t
    ON t.run = l.run AND t.repeat = l.repeat AND t.position = l.position AND t.attempt = l.attempt;

CREATE VIEW verdicts AS
SELECT r.id AS run_id, c.case_id, v.repeat + 1 AS repeat, t.id AS trial_id,
       json_extract(v.record, '$.decision') AS verdict,
       coalesce(json_extract(v.record, '$.graded_by'), 'deterministic') AS graded_by,
       v.rung,
       json_extract(v.record, '$.criterion') AS criterion,
       json_extract(v.record, '$.confidence') AS confidence,
       json_extract(v.record, '$.reason') AS reason,
       json_extract(v.record, '$.raw') AS raw,
       v.input_tokens, v.output_tokens, v.cost, v.cached,
       json_extract(g.record, '$.started_at') AS graded_at, g.purpose,
       g.key = r.grading AS shown
FROM shown_run r
CROSS JOIN grading g ON g.run = r.key
CROSS JOIN verdict v ON v.grading = g.key
CROSS JOIN planned_case c ON c.grading = g.key AND c.position = v.position
CROSS JOIN trial t
    ON t.run = r.key AND t.repeat = v.repeat AND t.position = v.position AND t.attempt = v.attempt
UNION ALL
SELECT run_id, case_id, repeat, trial_id, human, 'human', NULL, criterion, NULL, note, NULL,
       NULL, NULL, 0.0, 0, labelled_at, 'review', 1
FROM agreement;
