# shellcheck shell=bash
# The supervisor: the steps of startup in order, then cuzk and Curio for good.

CRASH_LIMIT=5
# A run this long ends a row of crashes.
STEADY_TICKS=1800
# Curio that cannot start exits within this, and has then not been called Running.
SETTLE_TICKS=10
SILENT_CHECKS=6
CURIO_ASKS_FOR_RESTART=100
CLUSTER_ERRORS='Unable to connect to database|redacted db error|failed to start index store'
CLUSTER_ERRORS+='|creating cassandra session|with all chain nodes|could not get API info'
LOGIN_ERRORS='Cannot keepalive|failed to check node flags|password authentication failed'

ticks=0 crashes_in_a_row=0

# Every wait goes through here, so that the chores are done in every phase.
tick() {
  sleep "$TICK_SECONDS"
  ((++ticks))
  # What runs keeps what it was started with. The other phases act on a change themselves.
  [[ $phase != @(Waiting|Connecting|Failed) ]] && reconfigured && take_config
  keep_tunnel
  every 60 && trim_logs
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

check_machine() {
  local program
  for program in curio cuzk cuzk-bench; do
    timeout 60 "$program" --help >/dev/null || fail "the image is broken: $program does not run"
  done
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
}

# A rotated Secret interrupts no proof until the old one has stopped working.
locked_out_since() {
  [[ ${config[digest]} != "$1" ]] && tail -n 20 "$LOGS/curio.log" | grep -Eq "$LOGIN_ERRORS"
}

# Runs Curio until it or cuzk ends. It would claim tasks and fail them while cuzk is down.
run_curio() {
  local began=$ticks silent=0 digest=${config[digest]}
  start_curio
  while job_running curio && job_running cuzk && ((silent < SILENT_CHECKS)); do
    ((ticks - began < SETTLE_TICKS)) || enter Running
    ((ticks - began < STEADY_TICKS)) || crashes_in_a_row=0
    if every 10; then
      ((++silent))
      cuzk_status &>/dev/null && silent=0
      if locked_out_since "$digest"; then
        log "starting curio again with the new configuration"
        digest=${config[digest]}
        start_curio
      fi
    fi
    tick
  done
  stop_job curio
  ((silent < SILENT_CHECKS))
}

cluster_to_blame() {
  tail -n 5 "$LOGS/curio.log" | grep -Eq "^ERROR: .*($CLUSTER_ERRORS)" ||
    [[ -n $(closed_services database) ]]
}

run_daemons() {
  enter Starting
  while true; do
    if start_cuzk && ! run_curio; then
      stop_job cuzk
      crashed "cuzk stopped answering"
    elif ! job_running cuzk; then
      crashed "cuzk exited with status $(job_status cuzk)"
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
  connect
  fetch_parameters
  benchmark
  run_daemons
}
