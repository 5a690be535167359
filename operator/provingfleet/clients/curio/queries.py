"""The queries behind one snapshot. Times are compared in the database, with its own `now()`."""

from provingfleet.api import curio

_SNARK = f"name IN {curio.SNARK_TASKS}"
_LIVE = "m.last_contact > now() - %(heartbeat)s * interval '1 second'"
_NOT_PREEMPTED = "(result OR err IS DISTINCT FROM 'preempted')"

# The time of the first migration tells one cluster from another.
CLUSTER = """
SELECT current_database() || '/' || current_schema(),
       (SELECT extract(epoch FROM min(applied))::float8 FROM base),
       EXISTS (SELECT 1 FROM proofshare_meta WHERE enabled),
       extract(epoch FROM now())::float8
"""

TASKS = f"""
SELECT t.name, t.owner_id, coalesce({_LIVE}, false), count(*),
       extract(epoch FROM now() - min(t.posted_time))::float8
FROM harmony_task t LEFT JOIN harmony_machines m ON m.id = t.owner_id
WHERE t.{_SNARK}
GROUP BY 1, 2, 3
"""

MACHINES = f"""
SELECT m.id, m.host_and_port, d.machine_name, coalesce(d.tasks, ''), {_LIVE},
       coalesce(m.unschedulable, false)
FROM harmony_machines m LEFT JOIN harmony_machine_details d ON d.machine_id = m.id
ORDER BY m.host_and_port, m.id
"""

# History is never pruned, so each scan of it is bounded by `work_end`, which leads its index.
FLOW = f"""
SELECT name, count(*) FROM harmony_task_history
WHERE work_end > now() - %(flow)s * interval '1 second' AND result AND {_SNARK}
GROUP BY 1
"""

REJECTED = f"""
SELECT extract(epoch FROM now() - work_end)::float8 FROM harmony_task_history
WHERE work_end > now() - %(rate)s * interval '1 second' AND NOT result AND {_SNARK}
  AND err ~ %(rejection)s
ORDER BY work_end DESC LIMIT 1000
"""

# A machine works on several proofs at once, so the duration of one does not give its rate. The
# time between two completions does, if the machine already held the second task at the first.
RATES = f"""
SELECT host, count(*), extract(epoch FROM sum(work_end - previous_end))::float8
FROM (
    SELECT completed_by_host_and_port AS host, work_start, work_end,
           lag(work_end) OVER (PARTITION BY completed_by_host_and_port ORDER BY work_end)
               AS previous_end
    FROM harmony_task_history
    WHERE work_end > now() - %(rate)s * interval '1 second' AND result AND {_SNARK}
) proofs
WHERE work_start < previous_end
GROUP BY 1
"""

# `startup_time` and `work_end` are both on the worker's clock.
RECENT = f"""
SELECT m.id, count(*) FILTER (WHERE h.result), count(*) FILTER (WHERE NOT h.result),
       (array_agg(h.err ORDER BY h.work_end DESC) FILTER (WHERE NOT h.result))[1]
FROM (
    SELECT completed_by_host_and_port AS host, work_end, result, left(err, 1000) AS err
    FROM harmony_task_history
    WHERE work_end > now() - %(recent)s * interval '1 second' AND {_SNARK} AND {_NOT_PREEMPTED}
    OFFSET 0  -- Keeps the planner from scanning history once for each machine.
) h
JOIN harmony_machines m ON m.host_and_port = h.host
LEFT JOIN harmony_machine_details d ON d.machine_id = m.id
WHERE d.startup_time IS NULL OR h.work_end > d.startup_time
GROUP BY 1
"""

# The innermost query gives one row for each machine and task, so a retried task counts once.
FAILED_TASKS = f"""
SELECT m.id, count(*), count(*) FILTER (WHERE h.own)
FROM (
    SELECT host, failed_at, max(succeeded_at) OVER (PARTITION BY host) AS last_success,
           count(failed_at) OVER task = 1 OR count(succeeded_at) OVER task > 0 AS own
    FROM (
        SELECT completed_by_host_and_port AS host, task_id,
               max(work_end) FILTER (WHERE NOT result) AS failed_at,
               max(work_end) FILTER (WHERE result) AS succeeded_at
        FROM harmony_task_history
        WHERE work_end > now() - %(rate)s * interval '1 second' AND {_SNARK} AND {_NOT_PREEMPTED}
        GROUP BY 1, 2
    ) attempts
    WINDOW task AS (PARTITION BY task_id)
) h
JOIN harmony_machines m ON m.host_and_port = h.host
LEFT JOIN harmony_machine_details d ON d.machine_id = m.id
WHERE h.failed_at > greatest(h.last_success, d.startup_time, '-infinity')
GROUP BY 1
"""

# `Work.failing` states the rule. A task that is still in `harmony_task` has neither succeeded nor
# been dropped. Only the task that failed last can be alone, and `lead` gives the one before it.
FAILING = f"""
WITH attempts AS (
    SELECT task_id, completed_by_host_and_port AS host, work_end, result,
           max(work_end) FILTER (WHERE result)
               OVER (PARTITION BY completed_by_host_and_port, name ORDER BY work_end) AS good_here,
           max(work_end) FILTER (WHERE result) OVER (ORDER BY work_end) AS good_anywhere
    FROM harmony_task_history
    WHERE work_end > now() - %(rate)s * interval '1 second' AND {_SNARK} AND {_NOT_PREEMPTED}
), failed AS (
    SELECT task_id, count(*) AS failures, count(DISTINCT host) AS machines,
           max(good_here) > min(work_end) AS others_succeed,
           row_number() OVER latest = 1
               AND lead(max(work_end), 1, '-infinity') OVER latest
                   <= min(coalesce(good_anywhere, '-infinity')) AS alone
    FROM attempts WHERE NOT result
    GROUP BY 1
    WINDOW latest AS (ORDER BY max(work_end) DESC)
), sectors AS (
    SELECT task_id_porep AS task_id, sp_id, sector_number, %(porep_repeats)s AS repeats
    FROM sectors_sdr_pipeline WHERE NOT failed AND NOT after_porep
    UNION ALL
    SELECT task_id_prove, sp_id, sector_number, %(snap_repeats)s
    FROM sectors_snap_pipeline WHERE NOT failed AND NOT after_prove
)
SELECT name, sp_id, sector_number, total FROM (
    SELECT t.name, sp_id, sector_number, count(*) OVER (PARTITION BY t.name) AS total,
           row_number() OVER (PARTITION BY t.name ORDER BY sp_id, sector_number) AS place
    FROM failed JOIN harmony_task t ON t.id = failed.task_id JOIN sectors USING (task_id)
    WHERE (machines > 1 OR failures >= repeats) AND (others_succeed OR alone)
) found
WHERE place <= %(named)s
ORDER BY 1, 2, 3
"""

# A forecast leaves out the sectors whose SDR nobody has begun, and those that have waited for a
# precommit batch well beyond Curio's default of 4 hours: nothing says when they will move.
PIPELINES = """
WITH sealing AS (
    SELECT *, %(genesis)s + (seed_epoch + %(confidence)s) * %(epoch)s AS due
    FROM (
        SELECT create_time, task_id_sdr, after_sdr, after_tree_r, precommit_ready_at,
               after_precommit_msg_success AS precommitted, seed_epoch
        FROM sectors_sdr_pipeline
        WHERE NOT failed AND NOT after_porep AND task_id_porep IS NULL
    ) unproved
)
SELECT 'Sdr', floor(extract(epoch FROM create_time) / %(cohort)s)::bigint, count(*)
FROM sealing JOIN harmony_task t ON t.id = task_id_sdr
WHERE NOT after_sdr AND t.owner_id IS NOT NULL GROUP BY 2
UNION ALL
SELECT 'Trees', NULL, count(*) FROM sealing WHERE after_sdr AND NOT after_tree_r
UNION ALL
SELECT 'Precommit', NULL, count(*) FROM sealing
WHERE after_tree_r AND (NOT precommitted OR due IS NULL)
  AND coalesce(precommit_ready_at, now()) > now() - interval '6 hours'
UNION ALL
SELECT 'Seed', due / %(cohort)s, count(*) FROM sealing
WHERE precommitted AND due > extract(epoch FROM now()) GROUP BY 2
UNION ALL
SELECT 'PoRep', NULL, count(*) FROM sealing WHERE precommitted AND due <= extract(epoch FROM now())
UNION ALL
SELECT CASE WHEN after_encode THEN 'UpdateProve' ELSE 'Encode' END, NULL, count(*)
FROM sectors_snap_pipeline
WHERE NOT failed AND data_assigned AND NOT after_prove AND task_id_prove IS NULL GROUP BY 1
UNION ALL
SELECT 'PSProve', NULL, count(*) FROM proofshare_queue
WHERE NOT compute_done AND compute_task_id IS NULL
"""

# Curio deletes a task that has failed too often, and the sector keeps its id. A sector and its task
# are written in one transaction and read in one snapshot, so a new task is never missed. A sector
# whose proof is being bought also keeps the id of a deleted task, but that one succeeded.
_DROPPED = """
SELECT sp_id, sector_number, count(*) OVER () FROM (
    SELECT sp_id, sector_number, {task} AS task FROM {table} s
    WHERE NOT failed AND NOT {proved} AND {task} IS NOT NULL
      AND NOT EXISTS (SELECT 1 FROM harmony_task t WHERE t.id = s.{task})
    OFFSET 0
) taskless
-- OFFSET 0 makes the planner look up each of these few tasks by index, and not scan history.
WHERE NOT EXISTS (SELECT 1 FROM harmony_task_history WHERE task_id = task AND result OFFSET 0)
ORDER BY 1, 2 LIMIT %(named)s
"""
DROPPED_BY_TASK = {
    curio.POREP: _DROPPED.format(
        table="sectors_sdr_pipeline", task="task_id_porep", proved="after_porep"
    ),
    curio.SNAP: _DROPPED.format(
        table="sectors_snap_pipeline", task="task_id_prove", proved="after_prove"
    ),
}

CONSTANTS = {
    "named": curio.NAMED_SECTORS,
    "porep_repeats": curio.REPEATED_FAILURES[curio.POREP],
    "snap_repeats": curio.REPEATED_FAILURES[curio.SNAP],
    "rejection": curio.REJECTION,
    "flow": curio.FLOW_SECONDS,
    "rate": curio.RATE_SECONDS,
    "recent": curio.RECENT_SECONDS,
    "cohort": curio.COHORT_SECONDS,
    "genesis": curio.GENESIS,
    "epoch": curio.EPOCH_SECONDS,
    "confidence": curio.SEED_CONFIDENCE_EPOCHS,
}
