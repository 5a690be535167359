-- All that provingfleet needs in Curio's database. Run it as the owner of Curio's tables, after
--   CREATE ROLE provingfleet LOGIN PASSWORD '...';
-- If the schema is not `curio`, change it here and in spec.demand.curio.searchPath.

GRANT USAGE ON SCHEMA curio TO provingfleet;

-- Demand, liveness and rates. `base` tells whether two fleets share a queue.
GRANT SELECT ON curio.base TO provingfleet;
GRANT SELECT ON curio.harmony_task TO provingfleet;
GRANT SELECT ON curio.harmony_task_history TO provingfleet;
GRANT SELECT ON curio.harmony_machines TO provingfleet;
GRANT SELECT ON curio.harmony_machine_details TO provingfleet;

-- Work that has no task yet.
GRANT SELECT ON curio.sectors_sdr_pipeline TO provingfleet;
GRANT SELECT ON curio.sectors_snap_pipeline TO provingfleet;
GRANT SELECT (compute_task_id, compute_done) ON curio.proofshare_queue TO provingfleet;
GRANT SELECT (enabled) ON curio.proofshare_meta TO provingfleet;

-- The drain in mode Curio: cordon a worker, and delete its row once it is off. Mode Cuzk
-- writes nothing, so you may leave these two out.
GRANT UPDATE (unschedulable) ON curio.harmony_machines TO provingfleet;
GRANT DELETE ON curio.harmony_machines TO provingfleet;

-- Only `provingfleet doctor` reads the layers. They hold the cluster's API tokens, so you may
-- revoke this one once it has passed.
GRANT SELECT (title, config) ON curio.harmony_config TO provingfleet;

-- This one is optional. With it, `provingfleet doctor` lists the URLs that a worker must reach.
GRANT SELECT (urls) ON curio.storage_path TO provingfleet;

-- These two are optional. With them, spec.revenue shows what the proof market pays.
GRANT SELECT (provider_id, payment_nonce, payment_cumulative_amount, created_at) ON curio.proofshare_provider_payments TO provingfleet;
GRANT SELECT (pprice) ON curio.proofshare_meta TO provingfleet;
