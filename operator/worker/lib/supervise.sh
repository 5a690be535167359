# shellcheck shell=bash
# The supervisor: the steps of startup in order, then cuzk and Curio for good, or cuzk alone.

CRASH_LIMIT=5
# A run this long ends a row of crashes.
STEADY_TICKS=1800
# Curio that cannot start exits within this, and has then not been called Running.
SETTLE_TICKS=10
SILENT_CHECKS=6
CURIO_ASKS_FOR_RESTART=100
CLUSTER_ERRORS='Unable to connect to database|redacted db error|failed to start index store'
CLUSTER_ERRORS+='|creating cassandra session|with all chain nodes|could not get API info'
CLUSTER_ERRORS+='|failed to connect to .*database=|SQLSTATE 42501'
LOGIN_ERRORS='Cannot keepalive|failed to check node flags|password authentication failed'

ticks=0 crashes_in_a_row=0 has_run=false

# Every wait goes through here, so that the chores are done in every phase.
tick() {
  sleep "$TICK_SECONDS"
  ((++ticks))
  # What runs keeps what it was started with. The other phases act on a change themselves.
  [[ $phase != @(Waiting|Connecting|Failed) ]] && reconfigured && take_config
  keep_tunnel
  keep_gateway_key
  every 60 && trim_logs
  every "$DEAD_MAN_TICKS" && watch_for_operator
  return 0
}

every() {
  ((ticks % $1 == 0))
}

# pause TICKS: cut short by a configuration that waits to be tried.
pause() {
  local end=$((ticks + $1))
  until ((ticks >= end)) || reconfigured; do tick; done
}

stop_jobs() {
  local name
  for name in "$@"; do stop_job "$name"; done
}

# Never returns. The tunnel stays open, so that a Diagnosis does not blame the cluster.
fail() {
  stop_jobs curio bench fetch cuzk
  enter Failed
  complain "$1"
  until reconfigured; do tick; done
  stop_jobs tunnel pre-start
  exec "$SELF" supervise
}

check_programs() {
  local program
  for program in "$@"; do
    timeout 60 "$program" --help >/dev/null || fail "the image is broken: $program does not run"
  done
}

# The mode comes with the configuration, so until then an image may lack Curio.
check_mode() {
  if in_cuzk_mode; then
    check_programs aria2c b2sum
  else
    hash curio || fail "the image is broken: it has no curio, which mode Curio needs"
  fi
}

check_machine() {
  hash curio 2>/dev/null && check_programs curio psql
  check_programs cuzk cuzk-bench
  sample=$(sample_owner) && [[ -n $sample ]] ||
    fail "the image is broken: the benchmark input cannot be read"
  timeout 60 nvidia-smi -L >&2 || fail "the GPU does not answer: nvidia-smi failed"
}

crashed() {
  ((++crashes, ++crashes_in_a_row))
  ((crashes_in_a_row < CRASH_LIMIT)) || fail "$1: $crashes_in_a_row crashes in a row"
  enter Starting
  error=''
  complain "$1"
  pause $((1 << crashes_in_a_row))
}

start_curio() {
  start_job curio curio curio run --listen "${config[address]}" --name "${config[name]}" \
    ${config[layers]:+"--layers=${config[layers]}"}
  # Nothing would check the storage for a Curio that outlived a killed supervisor.
  {
    while job_running curio && supervisor_alive; do sleep 1; done
    supervisor_alive || stop_job curio
  } &>/dev/null &
}

# A rotated Secret interrupts no proof until the old one has stopped working.
locked_out_since() {
  [[ ${config[digest]} != "$1" ]] && tail -n 20 "$LOGS/curio.log" | grep -Eq "$LOGIN_ERRORS"
}

# Runs Curio until it may not, and sets `ended`. It would claim tasks and fail them with cuzk down.
run_curio() {
  local began=$ticks silent=0 digest=${config[digest]} route
  route=$(proxies) ended=''
  start_curio
  while job_running curio && job_running cuzk && [[ -z $ended ]]; do
    ((ticks - began < SETTLE_TICKS)) || { enter Running; has_run=true; }
    ((ticks - began < STEADY_TICKS)) || crashes_in_a_row=0
    if every 10; then
      ((++silent))
      cuzk_status &>/dev/null && silent=0
      ((silent < SILENT_CHECKS)) || ended=silent
      # The checks take the newest route, and must speak for the one that Curio takes.
      if locked_out_since "$digest" || [[ $(proxies) != "$route" ]]; then
        log "starting curio again with the new configuration"
        ended=reconfigured
      fi
    fi
    may_keep_curio || ended=cut-off
    tick
  done
  stop_job curio
}

cluster_to_blame() {
  tail -n 5 "$LOGS/curio.log" | grep -Eq "^ERROR: .*($CLUSTER_ERRORS)" ||
    [[ -n $(closed_services database) ]] || ! may_start_curio
}

# wait_for_cluster [PREFIX]
wait_for_cluster() {
  connect "$@"
  enter Starting
}

run_daemons() {
  enter Starting
  while true; do
    if ! { start_cuzk && warm_cuzk; }; then
      stop_jobs bench cuzk
      crashed "$trouble"
      continue
    elif ! may_start_curio; then
      # The operator times a first start by the age of cuzk, and this wait is no part of it.
      $has_run || stop_job cuzk
      wait_for_cluster
      continue
    fi
    run_curio
    if [[ $ended == silent ]]; then
      stop_job cuzk
      crashed "cuzk stopped answering"
    elif ! cuzk_runs; then
      crashed "$trouble"
    elif [[ $ended == cut-off ]]; then
      : "${obstacle:=the cluster does not answer: its check did not finish}"
      wait_for_cluster "curio is stopped: "
    elif [[ $ended == reconfigured ]]; then
      continue
    elif [[ $(job_status curio) == "$CURIO_ASKS_FOR_RESTART" ]]; then
      log "curio asked to be restarted"
      tick
    elif cluster_to_blame; then
      enter Connecting
      complain "curio cannot reach the cluster"
      pause "$RETRY_TICKS"
      connect
    else
      crashed "curio exited with status $(job_status curio)"
    fi
  done
}

supervise() {
  local name
  echo "$$ $(start_time $$)" >"$RUN/supervisor"
  trap 'stop_job curio; exit' TERM
  for name in "${LOG_NAMES[@]}"; do
    [[ -f $LOGS/$name.log ]] && mv "$LOGS/$name.log" "$LOGS/$name.log.1"
  done
  exec >>"$LOGS/entrypoint.log" 2>&1
  rm -f "$RUN/connecting" "$RUN/reconfigured"
  oom_kills >"$RUN/oom-kills-at-start"
  enter Waiting
  check_machine
  until [[ -f $STATE/config ]]; do tick; done
  take_config
  keep_gateway_key
  check_mode
  run_trial
  if in_cuzk_mode; then prepare_backend; else connect; fi
  fetch_parameters
  benchmark
  if in_cuzk_mode; then serve_gateway; else run_daemons; fi
}
