# shellcheck shell=bash
# Starting and stopping the supervisor, which leads a session that holds all that it started.

STOP_SECONDS=15

locked() {
  exec 9>"$RUN/lock"
  flock 9 && "$1"
}

# With its id, this names a process for good. Empty if it has ended.
start_time() {
  sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'
}

supervisor_alive() {
  local pid began
  read -r pid began 2>/dev/null <"$RUN/supervisor" && [[ $(start_time "$pid") == "$began" ]]
}

start() {
  supervisor_alive && return
  # A login over SSH does not have the image's variables, which `restart` needs.
  export -p >"$RUN/environment"
  restart
}

stop() {
  local pid deadline=$((SECONDS + STOP_SECONDS))
  read -r pid _ 2>/dev/null <"$RUN/supervisor" || return 0
  supervisor_alive && kill -TERM "$pid"
  while supervisor_alive && ((SECONDS < deadline)); do sleep 0.1; done
  # Unless the id has since gone to another process. cuzk takes a while to free its memory.
  if supervisor_alive || [[ -z $(start_time "$pid") ]]; then
    while pkill -KILL --session "$pid" --runstates D,R,S,T && ((SECONDS < deadline + 10)); do
      sleep 0.1
    done
  fi
  rm -f "$RUN/supervisor" "$RUN/phase.json"
}

# A restart by hand or by the operator may be for damaged parameters, so they are checked again.
repair() {
  stop
  forget_checked_parameters
  restart
}

restart() {
  local deadline
  stop
  (
    # shellcheck disable=SC1091
    [[ -f $RUN/environment ]] && source "$RUN/environment"
    cd / && setsid --fork "$SELF" supervise
  ) </dev/null &>/dev/null 9>&-
  deadline=$((SECONDS + 10))
  until [[ -f $RUN/phase.json ]]; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}
