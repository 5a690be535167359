# shellcheck shell=bash
# Where things are kept, the log, and the phase file.

# Tests move the whole tree, cuzk's ports and the pace.
ROOT=${PROVINGFLEET_WORKER_ROOT-}
CUZK_ADDRESS=127.0.0.1:${PROVINGFLEET_WORKER_CUZK_PORT-9820}
STATUS_ADDRESS=127.0.0.1:${PROVINGFLEET_WORKER_STATUS_PORT-9821}
TICK_SECONDS=${PROVINGFLEET_WORKER_TICK-1}

# In memory: empty at each start of the container, and writable when the disk is full.
RUN=$ROOT/dev/shm/provingfleet
STATE=$ROOT/var/lib/provingfleet
LOGS=$ROOT/var/log/provingfleet
LOG_NAMES=(entrypoint fetch benchmark cuzk curio)
MAX_LOG_BYTES=$((64 << 20))

phase='' progress=null moved_at=0 mark='' crashes=0 error=''

# The container's own output is all that can be read when SSH fails. No secret may be logged here.
log() {
  local line
  TZ=UTC printf -v line '%(%FT%TZ)T %s' -1 "$*"
  echo "$line" >&2
  echo "$line" 2>/dev/null >>"$ROOT/proc/1/fd/1"
}

trim_logs() {
  local file
  find "$LOGS" -name '*.log' -size "+${MAX_LOG_BYTES}c" | while read -r file; do
    tail -c $((MAX_LOG_BYTES / 8)) "$file" >"$file.1"
    : >"$file"
  done
}

# A clock that nobody sets.
uptime_seconds() {
  local seconds
  read -r seconds _ <"$ROOT/proc/uptime"
  echo "${seconds%.*}"
}

enter() {
  [[ $phase == "$1" ]] && return
  phase=$1 progress=null mark='' error='' moved_at=$(uptime_seconds)
  log "phase $phase"
  save_phase
}

# advance MARK DONE TOTAL: the step has moved if MARK differs from the last one.
advance() {
  [[ $1 == "$mark" ]] && return
  mark=$1 moved_at=$(uptime_seconds)
  printf -v progress '0.%02d' $(($2 >= $3 ? 99 : 100 * $2 / $3))
  save_phase
}

complain() {
  [[ $error == "$1" ]] && return
  error=$1
  log "${error:-the cluster answers again}"
  save_phase
}

save_phase() {
  printf '{"phase":"%s","progress":%s,"movedAt":%d,"crashes":%d,"error":"%s"}\n' \
    "$phase" "$progress" "$moved_at" "$crashes" "${error//[\"\\[:cntrl:]]/}" >"$RUN/phase.new"
  mv "$RUN/phase.new" "$RUN/phase.json"
}

report() {
  local saved rate=null
  supervisor_alive && [[ -f $RUN/phase.json ]] || return 0
  saved=$(<"$RUN/phase.json")
  [[ $saved =~ \"movedAt\":([0-9]+) ]] || return 0
  [[ -s $STATE/benchmark ]] && rate=$(<"$STATE/benchmark")
  printf '%s,"secondsSinceProgress":%d,"proofsPerHour":%s,"configDigest":"%s"}\n' \
    "${saved%\}}" $(($(uptime_seconds) - BASH_REMATCH[1])) "$rate" "$(stored_digest)"
}
