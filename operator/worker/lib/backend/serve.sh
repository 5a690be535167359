# shellcheck shell=bash
# Mode Cuzk: the rental is a backend of the gateway. It runs cuzk alone, and knows no cluster.

PRE_START_ATTEMPTS=3

in_cuzk_mode() {
  [[ ${config[mode]-} == Cuzk ]]
}

# serves PROOF
serves() {
  [[ ,${config[proofs]-}, == *",$1,"* ]]
}

# There is no cluster to wait for, so a script that keeps failing fails the worker.
prepare_backend() {
  local attempt
  [[ -n ${config[pre-start]} ]] || return 0
  enter Fetching
  for ((attempt = 1; attempt <= PRE_START_ATTEMPTS; attempt++)); do
    ((attempt == 1)) || pause "$RETRY_TICKS"
    run_pre_start && return
  done
  fail "preStart exited with status $(job_status pre-start)"
}

# Snap has no sample to prove, so loading its parameters is the only sign that it would work.
warm_backend() {
  enter Starting
  if serves PoRep && ! $warm; then warm_porep || return; fi
  serves Snap || return 0
  run_bench preload --circuit-id snap-32g
}

# Returns when cuzk has exited or fallen silent, and sets `trouble`.
watch_cuzk() {
  local began=$ticks silent=0
  enter Running
  while cuzk_runs; do
    ((ticks - began < STEADY_TICKS)) || crashes_in_a_row=0
    if every 10; then
      ((++silent))
      cuzk_status &>/dev/null && silent=0
      trouble="cuzk stopped answering"
      ((silent < SILENT_CHECKS)) || return
    fi
    tick
  done
}

serve_gateway() {
  enter Starting
  while true; do
    start_cuzk && warm_backend && watch_cuzk
    stop_jobs bench cuzk
    crashed "$trouble"
  done
}
