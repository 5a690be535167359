# shellcheck shell=bash
# The supervisor's children: each has a name, and a process group that ends as one.

declare -A groups=()
GRACE_TICKS=10

# start_job NAME LOG COMMAND...
start_job() {
  local name=$1 file=$LOGS/$2.log
  shift 2
  stop_job "$name"
  rm -f "$RUN/$name.status"
  set -m
  (
    trap : TERM
    (exec_with_variables "$@") >>"$file" 2>&1
    echo $? >"$RUN/$name.status"
  ) </dev/null &>/dev/null &
  groups[$name]=$!
  set +m
  # Or bash would log `Killed` for a job that we ended, which reads as a lack of memory.
  disown
}

job_running() {
  [[ -n ${groups[$1]-} ]] && kill -0 "${groups[$1]}" 2>/dev/null
}

job_status() {
  cat "$RUN/$1.status" 2>/dev/null || echo unknown
}

stop_job() {
  local group=${groups[$1]-} waited
  [[ -n $group ]] || return 0
  kill -TERM -- "-$group" 2>/dev/null
  for ((waited = 0; waited < GRACE_TICKS; waited++)); do
    job_running "$1" || break
    sleep "$TICK_SECONDS"
  done
  kill -KILL -- "-$group" 2>/dev/null
  unset "groups[$1]"
}
