# shellcheck shell=bash
# The dead-man switch: a rental with no operator and no work stops itself, and so its GPU's bill.
# It counts by the uptime, which no change of the host's clock moves, from the container's start.

VAST_URL=${PROVINGFLEET_WORKER_VAST_URL-https://console.vast.ai}
DEAD_MAN_TICKS=60

proofs_seen='' stop_outcome=''

note_contact() {
  uptime_seconds >"$RUN/contact.$BASHPID" && mv "$RUN/contact.$BASHPID" "$RUN/contact"
}

# set_stop_after SECONDS: 0 turns the switch off, and anything but a number changes nothing.
set_stop_after() {
  [[ $1 =~ ^(0|[1-9][0-9]{0,11})$ && $1 != "$(cat "$STATE/stop-after" 2>/dev/null)" ]] || return 0
  if (($1 == 0)); then
    # Unlike a write, this works on a full disk.
    : >"$STATE/stop-after"
  else
    echo "$1" >"$STATE/stop-after.$$" && mv "$STATE/stop-after.$$" "$STATE/stop-after"
  fi
}

# The warm-up and the benchmark are no work, or a worker that keeps crashing would never stop.
note_work() {
  local proofs=''
  [[ $phase == Running ]] &&
    proofs=$(cuzk_status 2>/dev/null | grep -Eo '"total_completed": *[0-9]+' | tr -cd 0-9)
  [[ -n $proofs && -n $proofs_seen && $proofs != "$proofs_seen" ]] && note_contact
  [[ $phase == Running && -z $proofs ]] || proofs_seen=$proofs
}

# Prints what came of it. The key is passed on stdin, as any process can read another's arguments.
ask_to_be_stopped() {
  local status
  if [[ -z ${CONTAINER_API_KEY-} || ! ${CONTAINER_ID-} =~ ^[0-9]+$ ]]; then
    echo "vast.ai gave this container no key"
    return
  fi
  status=$(curl --silent --max-time 15 --output /dev/null --write-out '%{http_code}' \
    --request PUT --header @- --header 'Content-Type: application/json' \
    --data '{"state":"stopped"}' "$VAST_URL/api/v0/instances/$CONTAINER_ID/" \
    <<<"Authorization: Bearer $CONTAINER_API_KEY")
  echo "curl exited with $?, and the HTTP status is $status"
}

# vast.ai may fail, or accept and not act. So this asks again for as long as the container runs.
watch_for_operator() {
  local limit last outcome
  read -r limit 2>/dev/null <"$STATE/stop-after" || return 0
  note_work
  read -r last 2>/dev/null <"$RUN/contact" || return 0
  if (($(uptime_seconds) - last < limit)); then
    stop_outcome=''
    return
  fi
  # The operator looks for these words in the container's log.
  [[ -n $stop_outcome ]] || log "stopping this rental: no operator and no work for $limit s"
  outcome=$(ask_to_be_stopped)
  [[ $outcome == "$stop_outcome" ]] || log "asked vast.ai to stop it: $outcome"
  stop_outcome=$outcome
}
