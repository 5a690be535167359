# The Python interface of commit 7aab794: `describe` of each of `names()`, both from
# tests/support/interface.py, run on that commit's code. Never edit or remove a line.
provingfleet.advisor:Advisor: {"": "cluster llm clock settings chance=", "run_forever": "async *changes", "run_once": "async fleet_name * force="}
provingfleet.advisor:AdvisorSettings: {"": "* interval= timeout= tokens_per_day= reply_tokens= output= state_dir="}
provingfleet.advisor:Ending: {"DISABLED": "= disabled", "SKIPPED": "= skipped", "FINISHED": "= finished", "OUT_OF_ROUNDS": "= out_of_rounds", "OUT_OF_TIME": "= out_of_time", "OUT_OF_TOKENS": "= out_of_tokens", "MODEL_ERROR": "= model_error", "CLUSTER_ERROR": "= cluster_error", "NO_ANSWER": "= no_answer"}
provingfleet.advisor:Run: {"": "ending message= rounds= errors= tokens= diagnosed= proposals="}
provingfleet.api.base:GROUP: {"": null}
provingfleet.api.base:VERSION: {"": null}
provingfleet.api.base:API_VERSION: {"": null}
provingfleet.api.base:FINALIZER: {"": null}
provingfleet.api.base:FLEET_LABEL: {"": null}
provingfleet.api.base:CREATED_BY_LABEL: {"": null}
provingfleet.api.base:NAME_PATTERN: {"": null}
provingfleet.api.base:Name: {"": null}
provingfleet.api.base:ObjectName: {"": null}
provingfleet.api.base:Dollars: {"": null}
provingfleet.api.base:Port: {"": null}
provingfleet.api.base:Time: {"": null}
provingfleet.api.base:Rule: {"": "rule message field_path="}
provingfleet.api.base:Column: {"": "name path type= wide="}
provingfleet.api.base:AGE: {"": null}
provingfleet.api.base:Model: {"": "*", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.base:Metadata: {"": "* name namespace= uid= resource_version= generation= creation_timestamp= deletion_timestamp= labels= annotations= finalizers=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.base:Condition: {"": "* type status reason message= last_transition_time observed_generation=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.base:Status: {"": "* observed_generation= conditions=", "condition": "name", "holds": "name", "with_condition": "name holds reason message now generation=", "without_condition": "name", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.base:Resource: {"": "* metadata", "short_names": null, "columns": null, "scale": null, "name": null, "deleting": null, "to_json": "", "rules": null, "but": "**changes"}
provingfleet.api.base:Reference: {"": "* name", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.base:KeyReference: {"": "* name key", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.base:short_name: {"": "limit why"}
provingfleet.api.base:immutable: {"": "fields advice"}
provingfleet.api.crds:Schema: {"": null}
provingfleet.api.crds:CATEGORY: {"": null}
provingfleet.api.crds:RULES: {"": null}
provingfleet.api.crds:definitions: {"": ""}
provingfleet.api.crds:definition: {"": "kind"}
provingfleet.api.crds:schema: {"": "kind"}
provingfleet.api.curio:POREP: {"": null}
provingfleet.api.curio:SNAP: {"": null}
provingfleet.api.curio:MARKET: {"": null}
provingfleet.api.curio:SNARK_TASKS: {"": null}
provingfleet.api.curio:RECENT_SECONDS: {"": null}
provingfleet.api.curio:FLOW_SECONDS: {"": null}
provingfleet.api.curio:RATE_SECONDS: {"": null}
provingfleet.api.curio:RATE_SAMPLES: {"": null}
provingfleet.api.curio:COHORT_SECONDS: {"": null}
provingfleet.api.curio:Prover: {"": "* address name tasks live cordoned running recent_successes= recent_failures= last_error= busy_proofs_per_hour="}
provingfleet.api.curio:busy_rate: {"": "proofs seconds"}
provingfleet.api.curio:Work: {"": "* queued= running= oldest_wait_seconds= unposted= done_per_hour="}
provingfleet.api.curio:Stage: {"SDR": "= Sdr", "TREES": "= Trees", "PRECOMMIT": "= Precommit", "SEED": "= Seed", "ENCODE": "= Encode"}
provingfleet.api.curio:Cohort: {"": null, "stage": null, "sectors": null, "seconds": null}
provingfleet.api.curio:cohorts: {"": "counts now"}
provingfleet.api.curio:CurioSnapshot: {"": "* queue_id provers= work= pipeline= market_enabled=", "of": "task"}
provingfleet.api.curio:GENESIS: {"": null}
provingfleet.api.curio:EPOCH_SECONDS: {"": null}
provingfleet.api.curio:SEED_CONFIDENCE_EPOCHS: {"": null}
provingfleet.api.diagnosis:Verdict: {"HEALTHY": "= Healthy", "STARTING": "= Starting", "DEGRADED": "= Degraded", "FAILED": "= Failed", "UNREACHABLE": "= Unreachable", "INCONCLUSIVE": "= Inconclusive"}
provingfleet.api.diagnosis:Remedy: {"RESTART": "= Restart", "REBOOT": "= Reboot", "REPLACE": "= Replace"}
provingfleet.api.diagnosis:Finding: {"": "* verdict= cause= cluster_side= remedy= summary=", "condemns": null, "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.diagnosis:Excerpt: {"": "* source text", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.diagnosis:DiagnosisSpec: {"": "* instance trigger=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.diagnosis:DiagnosisStatus: {"": "* verdict= cause= cluster_side= remedy= summary= vast_id= observed_at= finished_at= quotes= evidence=", "condemns": null, "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.diagnosis:Diagnosis: {"": "* metadata spec status=", "kind": null, "plural": null, "short_names": null, "columns": null, "scale": null, "name": null, "deleting": null, "to_json": "", "rules": null, "but": "**changes"}
provingfleet.api.evidence:READINGS: {"": null}
provingfleet.api.evidence:LOGS: {"": null}
provingfleet.api.evidence:SECTIONS: {"": null}
provingfleet.api.evidence:SshFault: {"NO_ANSWER": "= NoAnswer", "LOGIN_REFUSED": "= LoginRefused", "HOST_KEY_CHANGED": "= HostKeyChanged"}
provingfleet.api.evidence:HostEvidence: {"": "* report sections= truncated="}
provingfleet.api.evidence:Evidence: {"": "* now rental ours= ordered= started_at ever_ran= was_ready= stopped_on_purpose= resume_failed= out_of_credit= vast_unchanged_for= vast_logs= host= ssh_fault= ssh_failures= unreachable_for= peers_answer= peers_reach_cluster= curio_known= prover= wanted_tasks= expected_proofs_per_hour="}
provingfleet.api.fleet:HALT_ANNOTATION: {"": null}
provingfleet.api.fleet:Halt: {"LAUNCHES": "= launches", "ALL": "= all"}
provingfleet.api.fleet:DemandState: {"IDLE": "= Idle", "ACTIVE": "= Active", "WORKERS_DEAD": "= WorkersDead", "UNKNOWN": "= Unknown"}
provingfleet.api.fleet:DemandStatus: {"": "* state queued= running= oldest_wait_seconds= live_provers= upcoming=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet:FailingAlike: {"": "* cause since worker_revision canaries= last_canary_at= removals= last_removal_at=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet:DaySpend: {"": "* day dollars at dollars_per_hour", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet:FleetStatus: {"": "* observed_generation= conditions= desired_proofs_per_hour= desired_reason= desired_needed_at= ready_proofs_per_hour= projected_proofs_per_hour= instances= ready_instances= dollars_per_hour= dollars_per_proof= today= credit= demand= next_launch_at= offers= rejected_offers= grants= sequence= had_ready= scale_in_at= failed_revision= alerts= failing_alike= failures_cleared_at=", "condition": "name", "holds": "name", "with_condition": "name holds reason message now generation=", "without_condition": "name", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet:ProvingFleet: {"": "* metadata spec status=", "kind": null, "plural": null, "short_names": null, "scale": null, "rules": null, "columns": null, "halt": null, "name": null, "deleting": null, "to_json": "", "but": "**changes"}
provingfleet.api.fleet_spec:Host: {"": null}
provingfleet.api.fleet_spec:Country: {"": null}
provingfleet.api.fleet_spec:ProofsPerHour: {"": null}
provingfleet.api.fleet_spec:SnarkTask: {"": null}
provingfleet.api.fleet_spec:LaunchWindow: {"": "* count= per=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:EmergencyWindow: {"": "* count= per=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:Limits: {"": "* max_dollars_per_hour max_dollars_per_day= min_instances= max_instances= launches= emergency_launches= headroom=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:OfferFilters: {"": "* max_dollars_per_hour= max_dollars_per_proof= gpu_names= min_vram= min_ram= min_cores= min_cuda= min_download_mbps= max_download_dollars_per_gb= min_reliability= countries= exclude_countries= verified=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:EnvSource: {"": "* secret_key_ref", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:EnvVar: {"": "* name value= value_from=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:EnvFrom: {"": "* secret_ref= config_map_ref=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:Forward: {"": "* local_port host port", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:Tunnel: {"": "* host port= user key_secret_ref host_key forwards", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:WorkerSpec: {"": "* image image_pull_secret= disk= env= env_from= layers= tunnel= pre_start=", "revision": null, "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:ScalingMode: {"FIXED": "= Fixed", "FOLLOW_DEMAND": "= FollowDemand"}
provingfleet.api.fleet_spec:Scaling: {"": "* mode= min_proofs_per_hour= scale_down_after= keep_stopped_for= resume_late= replace_for_savings=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:CurioSource: {"": "* dsn_secret_ref search_path= tasks= heartbeat_timeout= claim_interval=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:DemandSource: {"": "* curio=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:Disruption: {"": "* diagnosis_max_age= inactive_timeout= drain_timeout= resume_timeout= budget=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:AdvisorMode: {"DISABLED": "= Disabled", "SUGGEST": "= Suggest", "APPLY": "= Apply"}
provingfleet.api.fleet_spec:AdvisorSpec: {"": "* mode=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.fleet_spec:DeletionPolicy: {"DESTROY": "= Destroy", "RETAIN": "= Retain"}
provingfleet.api.fleet_spec:FleetSpec: {"": "* target_proofs_per_hour suspend= deletion_policy= limits offers= worker scaling= demand= disruption= advisor=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.grant:State: {"RUNNING": "= Running", "STOPPED": "= Stopped", "DESTROYED": "= Destroyed"}
provingfleet.api.grant:Priority: {"NORMAL": "= Normal", "EMERGENCY": "= Emergency"}
provingfleet.api.grant:Reason: {"UNHEALTHY": "= Unhealthy", "SURPLUS": "= Surplus", "REPLACED": "= Replaced", "OVER_LIMIT": "= OverLimit", "INACTIVE": "= Inactive", "OVERRIDE": "= Override"}
provingfleet.api.grant:Action: {"LAUNCH": "= Launch", "RESUME": "= Resume", "STOP": "= Stop", "DESTROY": "= Destroy", "RESTART": "= Restart", "REBOOT": "= Reboot"}
provingfleet.api.grant:Quote: {"": "* offer_id= machine_id gpu_name num_gpus ram_gib disk_gb country= download_mbps= download_dollars_per_gb= dollars_per_hour stopped_dollars_per_hour proofs_per_hour dollars_per_proof", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.grant:Grant: {"": "* sequence instance uid generation action at priority= quote= reason= diagnosis= done_at= void=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.instance:Phase: {"PENDING": "= Pending", "LOADING": "= Loading", "FETCHING": "= Fetching", "BENCHMARKING": "= Benchmarking", "READY": "= Ready", "DRAINING": "= Draining", "STOPPED": "= Stopped", "RESUMING": "= Resuming", "OFFLINE": "= Offline", "DESTROYING": "= Destroying", "DESTROYED": "= Destroyed", "FAILED": "= Failed"}
provingfleet.api.instance:RestartRequest: {"": "* at reboot=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.instance:InstanceSpec: {"": "* fleet= offer_id= priority= replaces= state= reason= approved_by= restart= hold_until= vast_id=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.instance:LastDiagnosis: {"": "* verdict= cause= cluster_side= remedy= summary= name vast_id observed_at finished_at", "condemns": null, "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.instance:Failure: {"": "* cause since cluster_side=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.instance:Repair: {"": "* step at", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.instance:InstanceStatus: {"": "* observed_generation= conditions= phase= progress= message= vast_id= account_id= label= vast_status= gpu= machine= proofs_per_hour= benchmark_proofs_per_hour= measured_proofs_per_hour= dollars_per_hour= dollars_per_proof= worker_revision= drift= suspicion= suspicion_changed_at= alerts= grant= granted_state= restart= diagnosis= failure= repair= orphaned= ssh_key_attached= host_key= sent_at= rented_at= started_at= ever_ran= ready_at= inactive_since= unreachable_since= cordoned_at= resume_failed_at= ends_at= finished_at=", "condition": "name", "holds": "name", "with_condition": "name holds reason message now generation=", "without_condition": "name", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.instance:VastInstance: {"": "* metadata spec status=", "kind": null, "plural": null, "short_names": null, "rules": null, "columns": null, "vast_id": null, "finished": null, "scale": null, "name": null, "deleting": null, "to_json": "", "but": "**changes"}
provingfleet.api.kinds:KINDS: {"": null}
provingfleet.api.machine:MachineSpec: {"": "* machine_id avoid= notes=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.machine:Measurement: {"": "* gpu_name num_gpus ram_gib proofs_per_hour at", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.machine:MachineFailure: {"": "* vast_id cause at until", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.machine:MachineStatus: {"": "* measurement= failures=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.machine:VastMachine: {"": "* metadata spec status=", "kind": null, "plural": null, "columns": null, "short_names": null, "scale": null, "name": null, "deleting": null, "to_json": "", "rules": null, "but": "**changes"}
provingfleet.api.manifest:MAX_BYTES: {"": null}
provingfleet.api.manifest:TWINS: {"": null}
provingfleet.api.manifest:ManifestError: {"": null}
provingfleet.api.manifest:load_fleet: {"": "path"}
provingfleet.api.proposal:MAX_HOLD: {"": null}
provingfleet.api.proposal:MAX_LIFE: {"": null}
provingfleet.api.proposal:MAX_WHY: {"": null}
provingfleet.api.proposal:MAX_TEXT: {"": null}
provingfleet.api.proposal:MAX_QUOTE: {"": null}
provingfleet.api.proposal:MAX_QUOTES: {"": null}
provingfleet.api.proposal:MAX_MODEL: {"": null}
provingfleet.api.proposal:CheckedReason: {"": null}
provingfleet.api.proposal:ProposalAction: {"LAUNCH": "= Launch", "REPLACE": "= Replace", "RESTART": "= Restart", "STOP": "= Stop", "RESUME": "= Resume", "DESTROY": "= Destroy", "NOTE": "= Note", "AVOID": "= Avoid", "ALERT": "= Alert"}
provingfleet.api.proposal:Outcome: {"APPLYING": "= Applying", "APPLIED": "= Applied", "SUGGESTED": "= Suggested", "REFUSED": "= Refused", "EXPIRED": "= Expired", "STALE": "= Stale"}
provingfleet.api.proposal:Target: {"": "* name uid generation", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.proposal:CheckedQuote: {"": "* source text", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.proposal:Reading: {"": "* diagnosis verdict summary quotes= dropped_quotes=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.proposal:ProposalSpec: {"": "* fleet action why approved= target= offer_id= priority= reason= reboot= hold= machine_id= text= reading= expires_after= model=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.proposal:ProposalStatus: {"": "* outcome= code= rule= message= instance= target= decided_at= observed_generation=", "rules": null, "but": "**changes", "to_json": ""}
provingfleet.api.proposal:Proposal: {"": "* metadata spec status=", "kind": null, "plural": null, "short_names": null, "rules": null, "columns": null, "open": null, "expired": "now", "scale": null, "name": null, "deleting": null, "to_json": "", "but": "**changes"}
provingfleet.api.reference:reference: {"": ""}
provingfleet.api.text:REDACTED: {"": null}
provingfleet.api.text:clean: {"": "text"}
provingfleet.api.text:one_line: {"": "text limit"}
provingfleet.api.text:redact: {"": "text secrets="}
provingfleet.api.units:MAX_LENGTH: {"": null}
provingfleet.api.units:DURATION_PATTERN: {"": null}
provingfleet.api.units:QUANTITY_PATTERN: {"": null}
provingfleet.api.units:PERCENT_PATTERN: {"": null}
provingfleet.api.units:parse_duration: {"": "text"}
provingfleet.api.units:format_duration: {"": "span"}
provingfleet.api.units:roughly: {"": "span"}
provingfleet.api.units:to_bytes: {"": "quantity"}
provingfleet.api.units:nominal_gigabytes: {"": "quantity"}
provingfleet.api.units:fraction: {"": "percent"}
provingfleet.api.units:Duration: {"": null}
provingfleet.api.units:Quantity: {"": null}
provingfleet.api.units:Percent: {"": null}
provingfleet.api.vast:HOURS_PER_MONTH: {"": null}
provingfleet.api.vast:Listed: {"": "* id machine_id gpu_name num_gpus gpu_ram_mb ram_mb cores disk_gb gpu_dollars_per_hour storage_dollars_per_gb_month download_mbps= download_dollars_per_gb= reliability= cuda= country= verified= ends_at=", "disk_dollars_per_hour": "disk_gb", "dollars_per_hour": "disk_gb"}
provingfleet.api.vast:Offer: {"": "* id machine_id gpu_name num_gpus gpu_ram_mb ram_mb cores disk_gb gpu_dollars_per_hour storage_dollars_per_gb_month download_mbps= download_dollars_per_gb= reliability= cuda= country= verified= ends_at=", "disk_dollars_per_hour": "disk_gb", "dollars_per_hour": "disk_gb"}
provingfleet.api.vast:Endpoint: {"": "host port"}
provingfleet.api.vast:Rental: {"": "* id machine_id gpu_name num_gpus gpu_ram_mb ram_mb cores disk_gb gpu_dollars_per_hour storage_dollars_per_gb_month download_mbps= download_dollars_per_gb= reliability= cuda= country= verified= ends_at= label= image= actual_status= intended_status= cur_state= next_state= status_message= created_at= ssh=", "running": null, "stopped": null, "offline": null, "disk_dollars_per_hour": "disk_gb", "dollars_per_hour": "disk_gb"}
provingfleet.api.vast:OfferQuery: {"": "* disk_gb limit= offer_id= min_ram_mb= min_gpu_ram_mb= min_cores= min_cuda= min_download_mbps= min_reliability= max_dollars_per_hour= gpu_names= countries= exclude_countries= verified="}
provingfleet.api.vast:RentalRequest: {"": "* offer_id label image disk_gb onstart image_login="}
provingfleet.api.vast:Account: {"": "id credit"}
provingfleet.api.vast:Charge: {"": "* vast_id label gpu disk traffic total"}
provingfleet.api.worker:PARAMETERS_GB: {"": null}
provingfleet.api.worker:WorkerPhase: {"WAITING": "= Waiting", "CONNECTING": "= Connecting", "FETCHING": "= Fetching", "BENCHMARKING": "= Benchmarking", "STARTING": "= Starting", "RUNNING": "= Running", "FAILED": "= Failed"}
provingfleet.api.worker:WorkerReport: {"": "* phase progress= seconds_since_progress= proofs_per_hour= crashes= error= config_digest="}
provingfleet.api.worker:WorkerConfig: {"": "* vast_id env layers= tunnel= tunnel_key= pre_start="}
provingfleet.api.worker:SshTarget: {"": "endpoints host_key"}
provingfleet.api.worker:curio_name: {"": "vast_id"}
provingfleet.api.worker:curio_address: {"": "vast_id"}
provingfleet.clients.curio:Curio: {"": "*args **kwargs", "snapshot": "async", "cordon": "async vast_id", "uncordon": "async vast_id", "release": "async vast_id", "aclose": "async"}
provingfleet.clients.curio:CurioError: {"": "reason message"}
provingfleet.clients.curio:PostgresCurio: {"": "dsn source * timeout=", "snapshot": "async", "cordon": "async vast_id", "uncordon": "async vast_id", "release": "async vast_id", "missing_grants": "async", "layer_problems": "async layers", "aclose": "async"}
provingfleet.clients.kubernetes:KubernetesCluster: {"": "namespace login transport timeout", "get": "async kind name", "list": "async kind", "create": "async obj * dry_run=", "patch": "async obj patch * dry_run=", "write_status": "async obj status", "delete": "async obj", "read_secret": "async name", "read_config_map": "async name", "record_event": "async obj reason message * warning=", "request": "async method path * body= params= content_type=", "watch": "kind"}
provingfleet.clients.kubernetes:connect: {"": "namespace= kubeconfig= context= * timeout="}
provingfleet.clients.kubernetes:parse: {"": "kind body"}
provingfleet.clients.vast:DOCUMENTED_GAPS: {"": null}
provingfleet.clients.vast:NO_PACING: {"": null}
provingfleet.clients.vast:AuthError: {"": null, "outcome": null}
provingfleet.clients.vast:NoSuchRentalError: {"": null, "outcome": null}
provingfleet.clients.vast:OfferGoneError: {"": null, "outcome": null}
provingfleet.clients.vast:OutOfCreditError: {"": null, "outcome": null}
provingfleet.clients.vast:QuotaError: {"": "message retry_after=", "outcome": null}
provingfleet.clients.vast:RateLimitedError: {"": "message retry_after=", "outcome": null}
provingfleet.clients.vast:RejectedError: {"": null, "outcome": null}
provingfleet.clients.vast:UnavailableError: {"": null, "outcome": null}
provingfleet.clients.vast:UnclearError: {"": "message vast_id=", "outcome": null}
provingfleet.clients.vast:Vast: {"": "*args **kwargs", "search_rows_left": null, "list_rentals": "async label=", "show": "async vast_id", "search": "async query * for_launch", "create": "async request before_send", "stop": "async vast_id", "start": "async vast_id", "reboot": "async vast_id", "destroy": "async vast_id", "set_label": "async vast_id label", "attach_ssh_key": "async vast_id public_key", "logs": "async vast_id", "account": "async", "charges": "async start end"}
provingfleet.clients.vast:VastClient: {"": "url api_key clock * transport= pacing= on_call=", "aclose": "async", "search_rows_left": null, "list_rentals": "async label=", "show": "async vast_id", "search": "async query * for_launch", "create": "async request before_send", "stop": "async vast_id", "start": "async vast_id", "set_label": "async vast_id label", "reboot": "async vast_id", "destroy": "async vast_id", "attach_ssh_key": "async vast_id public_key", "logs": "async vast_id", "account": "async", "charges": "async start end"}
provingfleet.clients.vast:VastError: {"": null, "outcome": null}
provingfleet.clients.vast:VastSettings: {"": "* url= api_key= api_key_file= pacing_scale=", "key": "", "client": "clock **options"}
provingfleet.clients.vast:parse_offer: {"": "row"}
provingfleet.clients.vast:parse_rental: {"": "row"}
provingfleet.clients.workers:ONSTART: {"": null}
provingfleet.clients.workers:Contact: {"": "host_key report"}
provingfleet.clients.workers:WorkerClient: {"": "shell", "probe": "async target", "collect": "async target", "configure": "async target config", "restart": "async target"}
provingfleet.clients.workers:Workers: {"": "*args **kwargs", "probe": "async target", "collect": "async target", "configure": "async target config", "restart": "async target"}
provingfleet.clients.workers:config_digest: {"": "config"}
provingfleet.policy.admission:Refusal: {"": "code rule detail"}
provingfleet.policy.admission:judge: {"": "view edit"}
provingfleet.policy.admission:judge_launch: {"": "view priority replaces offer"}
provingfleet.policy.admission:judge_resume: {"": "view instance"}
provingfleet.policy.planner:Change: {"": "edit why"}
provingfleet.policy.planner:Diagnose: {"": "instance why"}
provingfleet.policy.planner:Launch: {"": "offer priority why replaces="}
provingfleet.policy.planner:Plan: {"": "step= diagnoses= obstacle="}
provingfleet.policy.planner:plan: {"": "view ranking poll"}
provingfleet.policy.planner:plan_reaping: {"": "view"}
provingfleet.policy.verdicts:LOADING_STALL: {"": null}
provingfleet.policy.verdicts:Cause: {"UNTRACKED": "= Untracked", "STOPPED": "= Stopped", "OUT_OF_CREDIT": "= OutOfCredit", "CONTRACT_ENDED": "= ContractEnded", "RESUME_FAILED": "= ResumeFailed", "NEVER_STARTED": "= NeverStarted", "WRONG_HARDWARE": "= WrongHardware", "BAD_IMAGE": "= BadImage", "BOOT_ERROR": "= BootError", "STUCK_LOADING": "= StuckLoading", "CONTAINER_EXITED": "= ContainerExited", "OFFLINE": "= Offline", "NO_ANSWER": "= NoAnswer", "LOGIN_REFUSED": "= LoginRefused", "HOST_KEY_CHANGED": "= HostKeyChanged", "HOST_UNRESPONSIVE": "= HostUnresponsive", "NO_WORKER": "= NoWorker", "NOT_CONFIGURED": "= NotConfigured", "STALLED": "= Stalled", "CRASH_LOOP": "= CrashLoop", "WORKER_FAILED": "= WorkerFailed", "NOT_REGISTERED": "= NotRegistered", "WRONG_TASKS": "= WrongTasks", "SLOW": "= Slow", "OUT_OF_MEMORY": "= OutOfMemory", "MEMORY_BUDGET": "= MemoryBudget", "PINNED_MEMORY": "= PinnedMemory", "DISK_FULL": "= DiskFull", "GPU_DRIVER": "= GpuDriver", "GPU_FAULT": "= GpuFault", "WRONG_PROOF": "= WrongProof", "PARAMETERS": "= Parameters", "CUZK_DOWN": "= CuzkDown", "CUZK_STUCK": "= CuzkStuck", "CURIO_EXITED": "= CurioExited", "TASKS_FAILING": "= TasksFailing", "CLUSTER_UNREACHABLE": "= ClusterUnreachable", "DATABASE_UNREACHABLE": "= DatabaseUnreachable", "INDEX_UNREACHABLE": "= IndexUnreachable", "CHAIN_UNREACHABLE": "= ChainUnreachable", "INPUT_UNREACHABLE": "= InputUnreachable"}
provingfleet.policy.verdicts:boot_error: {"": "rental"}
provingfleet.policy.verdicts:failing_tasks: {"": "prover"}
provingfleet.policy.verdicts:judge: {"": "evidence secrets="}
provingfleet.policy.verdicts:stall_after: {"": "phase"}
provingfleet.policy.verdicts:wrong_hardware: {"": "rental ordered"}
provingfleet.sandbox.curio:SHAPES: {"": null}
provingfleet.sandbox.curio:Books: {"": "done= busy_seconds= lost= failures= dropped= waits="}
provingfleet.sandbox.curio:Mirror: {"": "cluster admin_dsn", "sync": "async", "aclose": "async"}
provingfleet.sandbox.curio:Shape: {"": null}
provingfleet.sandbox.curio:SimulatedCurio: {"": "clock chance timings=", "advance": "", "books": null, "queue_waits": "", "worker_up": "vast_id proofs_per_hour tasks=", "add_prover": "name proofs_per_hour tasks=", "worker_down": "worker", "fail_tasks": "worker failing=", "cordon": "worker cordoned=", "delete_row": "worker", "running": "worker", "is_zombie": "worker", "post": "count task=", "seal": "count", "snap": "count", "follow": "shape * snap=", "market": "proofs_per_hour", "outage": "on=", "snapshot": "source", "client": "source"}
provingfleet.sandbox.curio:Timings: {"": "scale= poll= forgotten_after= failure= sdr= trees= batch_timeout= batch_sectors= seed= encode="}
provingfleet.sandbox.curio:mirror_to: {"": "cluster admin_dsn * interval="}
provingfleet.sandbox.curio:sparse: {"": "peak"}
provingfleet.sandbox.curio:steady: {"": "peak"}
provingfleet.sandbox.curio:waves: {"": "peak"}
provingfleet.sandbox.demo:Demo: {"": "home tell", "pods": null, "begin": "async * empty", "look": "async"}
provingfleet.sandbox.demo:Home: {"": "directory plane postgres", "open": "directory", "env_file": null, "publish": "variables"}
provingfleet.sandbox.demo:Scene: {"": "fleets= instances= proposals= billed_per_hour= proofs="}
provingfleet.sandbox.evaluation:CASES: {"": null}
provingfleet.sandbox.evaluation:Result: {"": "* situation calls_for_action right fault ending decisions refusals malformed tokens seconds"}
provingfleet.sandbox.evaluation:evaluate: {"": "llm settings cases="}
provingfleet.sandbox.llm:MODEL: {"": null}
provingfleet.sandbox.llm:Fault: {"": "status body= retry_after="}
provingfleet.sandbox.llm:Prompt: {"": "body", "is_reading": null, "briefing": null, "instances": null, "round": null, "results": null}
provingfleet.sandbox.llm:Say: {"": "* calls= text= truncated= counted= seconds="}
provingfleet.sandbox.llm:ScriptedLlm: {"": "script=", "transport": "", "client": "", "serve": "port="}
provingfleet.sandbox.llm:call: {"": "tool **arguments"}
provingfleet.sandbox.llm:demo: {"": ""}
provingfleet.sandbox.llm:hostile: {"": "chance"}
provingfleet.sandbox.llm:in_turn: {"": "*rounds reader="}
provingfleet.sandbox.llm:quiet: {"": "prompt"}
provingfleet.sandbox.market:OffersError: {"": null}
provingfleet.sandbox.market:Timeline: {"": "* start offsets snapshots period skipped=", "offers": "at"}
provingfleet.sandbox.market:Truth: {"": "seed", "complete": "offer", "rate": "listed", "benchmark": "listed", "never_boots": "machine_id", "time_to_failure": "machine_id failures=", "download_time": "listed", "startup_time": "listed"}
provingfleet.sandbox.market:load_offers: {"": "path seed= start="}
provingfleet.sandbox.market:synthetic: {"": "seed days start="}
provingfleet.sandbox.simulation:Comparison: {"": "operator baseline bound", "by_name": ""}
provingfleet.sandbox.simulation:Outcome: {"": "* cost proofs launches waits samples stalled=", "dollars_per_proof": null, "time_at_target": null, "wait_minutes": "quantile"}
provingfleet.sandbox.simulation:Trial: {"": "* fleet market seed= days= demand= peak= gpu_taken_chance= poll=", "truth": null, "allows": "offer", "curio": "clock", "steps": ""}
provingfleet.sandbox.simulation:compare: {"": "trial"}
provingfleet.sandbox.simulation:run_baseline: {"": "async trial"}
provingfleet.sandbox.simulation:run_bound: {"": "async trial"}
provingfleet.sandbox.simulation:run_operator: {"": "async trial"}
provingfleet.sandbox.vast:SHAPES: {"": null}
provingfleet.sandbox.vast:Bill: {"": "gpu= disk= traffic=", "total": null}
provingfleet.sandbox.vast:Entry: {"": "at action vast_id label"}
provingfleet.sandbox.vast:FixedMarket: {"": "offers=", "offers": "at"}
provingfleet.sandbox.vast:Hosts: {"": "*args **kwargs", "started": "rental", "stopped": "rental", "destroyed": "rental", "key_attached": "rental public_key", "logs": "rental"}
provingfleet.sandbox.vast:Market: {"": "*args **kwargs", "offers": "at"}
provingfleet.sandbox.vast:SimulatedRental: {"": "* id offer label image disk_gb created_at onstart= env= image_login= foreign= ssh_keys= ssh= actual_status= intended_status= cur_state= next_state= status_msg= up= boots= offline= gpu_taken= destroyed_at=", "disk_dollars_per_hour": null, "rates": null, "committed_dollars_per_hour": null}
provingfleet.sandbox.vast:SimulatedVast: {"": "clock market * api_key= chance= credit= hosts= timing= rate_limits= daily_rows= gpu_taken_chance= account_id=", "URL": null, "api_key": null, "handle": "async request", "transport": "", "on_offer": "", "dollars_per_hour": "", "committed_dollars_per_hour": "", "charge_download": "vast_id gb", "set_credit": "dollars", "fail": "endpoint shape times=", "fail_later_pages": "shape= times=", "fail_at_random": "rate", "lag_listing": "seconds", "heal": "", "rotate_key": "api_key", "go_offline": "vast_id seconds=", "come_online": "vast_id", "never_boot": "machine_id error=", "take_gpu": "vast_id", "free_gpu": "vast_id", "evict": "vast_id", "vanish": "vast_id", "add_foreign_rental": "label= running= offer=", "controls": ""}
provingfleet.sandbox.vast:Timing: {"": "* loading= starting= stopping= log_upload= reply=", "loading_of": "offer"}
provingfleet.sandbox.vast:demo_market: {"": "size= seed="}
provingfleet.sandbox.vast:make_offer: {"": "id= **fields"}
provingfleet.sandbox.vast:serve: {"": "simulator port="}
provingfleet.sandbox.vast:shapes_for: {"": "endpoint"}
provingfleet.sandbox.workers:Fault: {"OUT_OF_MEMORY": "= OutOfMemory", "DISK_FULL": "= DiskFull", "BROKEN_IMAGE": "= BrokenImage", "MISSING_SCRIPT": "= MissingScript", "GPU_LOST": "= GpuLost", "STALLED_FETCH": "= StalledFetch", "CUZK_CRASH": "= CuzkCrash", "ZOMBIE_CURIO": "= ZombieCurio", "CLUSTER_UNREACHABLE": "= ClusterUnreachable", "NO_SSH": "= NoSsh", "DIRECT_PORT_DEAD": "= DirectPortDead", "KEYS_DROPPED": "= KeysDropped", "HANG": "= Hang", "FLOOD": "= Flood", "GARBAGE": "= Garbage", "CHANGED_HOST_KEY": "= ChangedHostKey", "LEAKED_SECRET": "= LeakedSecret", "LOG_LINE": "= LogLine"}
provingfleet.sandbox.workers:Host: {"": "* gpu_name= ram_gib= proofs_per_hour= connect_seconds= fetch_seconds= benchmark_seconds= start_seconds= fault="}
provingfleet.sandbox.workers:SimulatedWorkers: {"": "clock * on_curio on_download cluster_reachable=", "boot": "vast_id host", "halt": "vast_id", "remove": "vast_id", "authorize": "vast_id public_key", "logs": "vast_id", "phase": "vast_id", "inject": "vast_id fault line=", "heal": "vast_id", "shell": "public_key"}
provingfleet.sandbox.workers:serve_ssh: {"": "workers port="}
