-- The parts of Curio's schema that provingfleet reads, with no index that Curio is not known to have.
CREATE SCHEMA curio;
SET search_path = curio;

CREATE TABLE base (entry text NOT NULL, applied timestamp NOT NULL DEFAULT now());
INSERT INTO base (entry) VALUES ('20230706');

CREATE TABLE harmony_machines (
    id serial PRIMARY KEY,
    last_contact timestamptz NOT NULL DEFAULT now(),
    host_and_port varchar(300) NOT NULL,
    cpu int NOT NULL DEFAULT 32,
    ram bigint NOT NULL DEFAULT 274877906944,
    gpu float8 NOT NULL DEFAULT 1,
    unschedulable bool DEFAULT false,
    restart_request timestamptz
);

CREATE TABLE harmony_machine_details (
    id serial PRIMARY KEY,
    tasks text,
    layers text,
    startup_time timestamptz,
    miners text,
    machine_id int UNIQUE REFERENCES harmony_machines ON DELETE CASCADE,
    machine_name text,
    version text
);

CREATE TABLE harmony_task (
    id serial PRIMARY KEY,
    initiated_by int,
    update_time timestamptz NOT NULL DEFAULT now(),
    posted_time timestamptz NOT NULL,
    owner_id int REFERENCES harmony_machines ON DELETE SET NULL,
    added_by int NOT NULL DEFAULT 1,
    previous_task int,
    name varchar(16) NOT NULL,
    retries bigint NOT NULL DEFAULT 0
);

CREATE TABLE harmony_task_history (
    id serial PRIMARY KEY,
    task_id int NOT NULL,
    name varchar(16) NOT NULL,
    posted timestamptz NOT NULL,
    work_start timestamptz NOT NULL,
    work_end timestamptz NOT NULL,
    result bool NOT NULL,
    err varchar,
    completed_by_host_and_port varchar(300) NOT NULL
);
CREATE INDEX ON harmony_task_history (work_end DESC, completed_by_host_and_port, name, result);
CREATE INDEX ON harmony_task_history (task_id, result);

CREATE TABLE harmony_config (
    id serial PRIMARY KEY,
    title varchar(300) NOT NULL UNIQUE,
    config text NOT NULL,
    timestamp timestamp NOT NULL DEFAULT now()
);
INSERT INTO harmony_config (title, config) VALUES ('base', ''), ('snark', '[Subsystems]
EnablePoRepProof = true
EnableUpdateProve = true
EnableProofShare = true

[Cuzk]
Address = "127.0.0.1:9820"
');

-- `urls` is joined with commas.
CREATE TABLE storage_path (storage_id varchar PRIMARY KEY, urls varchar);
INSERT INTO storage_path VALUES ('sealer', 'http://192.0.2.1:12300/remote');

CREATE TABLE proofshare_queue (
    service_id bigint NOT NULL,
    obtained_at timestamptz NOT NULL DEFAULT now(),
    request_cid text NOT NULL DEFAULT '',
    response_data bytea,
    compute_task_id bigint,
    compute_done bool NOT NULL DEFAULT false,
    submit_task_id bigint,
    submit_done bool NOT NULL DEFAULT false,
    was_pow bool NOT NULL DEFAULT false
);

CREATE TABLE proofshare_meta (
    singleton bool NOT NULL DEFAULT true,
    enabled bool NOT NULL DEFAULT false,
    wallet text,
    pprice text NOT NULL DEFAULT '0',
    request_task_id bigint,
    autosettle bool NOT NULL DEFAULT false
);
INSERT INTO proofshare_meta DEFAULT VALUES;

-- The amount is the wallet's total so far, in attoFIL.
CREATE TABLE proofshare_provider_payments (
    provider_id bigint NOT NULL,
    payment_nonce bigint NOT NULL,
    request_cid text NOT NULL DEFAULT '',
    payment_cumulative_amount text NOT NULL,
    payment_signature bytea NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (provider_id, payment_nonce)
);

CREATE TABLE sectors_sdr_pipeline (
    sp_id bigint NOT NULL DEFAULT 1000,
    sector_number bigint NOT NULL,
    create_time timestamptz NOT NULL DEFAULT now(),
    reg_seal_proof int NOT NULL DEFAULT 8,
    after_sdr bool NOT NULL DEFAULT false,
    after_tree_d bool NOT NULL DEFAULT false,
    after_tree_c bool NOT NULL DEFAULT false,
    after_tree_r bool NOT NULL DEFAULT false,
    after_synth bool NOT NULL DEFAULT false,
    after_precommit_msg bool NOT NULL DEFAULT false,
    after_precommit_msg_success bool NOT NULL DEFAULT false,
    after_porep bool NOT NULL DEFAULT false,
    failed bool NOT NULL DEFAULT false,
    task_id_sdr bigint,
    task_id_porep bigint,
    seed_epoch bigint,
    precommit_ready_at timestamptz
);

CREATE TABLE sectors_snap_pipeline (
    sp_id bigint NOT NULL DEFAULT 1000,
    sector_number bigint NOT NULL,
    start_time timestamp NOT NULL DEFAULT now(),
    data_assigned bool NOT NULL DEFAULT true,
    after_encode bool NOT NULL DEFAULT false,
    after_prove bool NOT NULL DEFAULT false,
    failed bool NOT NULL DEFAULT false,
    task_id_encode bigint,
    task_id_prove bigint
);
