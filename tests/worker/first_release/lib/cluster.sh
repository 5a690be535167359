# shellcheck shell=bash
# The way to the cluster: `preStart`, the tunnel, and whether each service answers.

RETRY_TICKS=10
TRIES_A_PRE_START=6
tunnel_due=0 pre_start_done=false

# The tunnel is opened again whenever it ends, in any phase.
keep_tunnel() {
  local forward local_port host port options=()
  [[ -n ${config[tunnel-host]-} && -e $RUN/connecting ]] || return 0
  job_running tunnel || ((ticks < tunnel_due)) && return
  tunnel_due=$((ticks + RETRY_TICKS))
  # OpenSSH refuses a key with carriage returns, or with no newline at its end.
  echo "${config[tunnel-key]//$'\r'/}" >"$RUN/tunnel-key"
  echo "jump-host ${config[tunnel-host-key]}" >"$RUN/known-hosts"
  for forward in "${forwards[@]}"; do
    read -r local_port host port <<<"$forward"
    options+=(-L "127.0.0.1:$local_port:[$host]:$port")
  done
  start_job tunnel entrypoint ssh -F /dev/null -N -i "$RUN/tunnel-key" "${options[@]}" \
    -o BatchMode=yes -o IdentitiesOnly=yes -o ExitOnForwardFailure=yes \
    -o StrictHostKeyChecking=yes -o HostKeyAlias=jump-host -o UpdateHostKeys=no \
    -o "UserKnownHostsFile=$RUN/known-hosts" -o GlobalKnownHostsFile=/dev/null \
    -o ConnectTimeout=15 -o ServerAliveInterval=15 -o ServerAliveCountMax=3 \
    -p "${config[tunnel-port]}" -l "${config[tunnel-user]}" -- "${config[tunnel-host]}"
}

# A forwarded port accepts even when its far end is dead, and then hangs up. So SQL must answer
# PostgreSQL's SSLRequest, and any other service must at least stay on the line.
answers() {
  # shellcheck disable=SC2016
  timeout 3 bash -c '
    exec 3<>"/dev/tcp/$2/$3" || exit
    if [[ $1 == sql ]]; then
      printf "\0\0\0\10\4\322\26\57" >&3 && read -r -n 1 -u 3
    else
      read -r -n 1 -t 1 -u 3 || (($? > 128))
    fi' probe "$@" 2>/dev/null
}

# probe KIND HOSTS PORT: Curio takes a list of hosts, of which one is enough.
probe() {
  local host hosts
  IFS=', ' read -r -a hosts <<<"${2//$'\n'/}"
  for host in "${hosts[@]}"; do
    answers "$1" "$host" "$3" && echo "$host:$3 open" && return
  done
  echo "${hosts[0]-}:$3 closed"
}

# show_cluster all|database
show_cluster() {
  local forward host=${variables[CURIO_DB_HOST]:-127.0.0.1}
  local sql=${variables[CURIO_DB_PORT]:-5433} cql=${variables[CURIO_DB_CASSANDRA_PORT]:-9042}
  {
    probe sql "$host" "$sql" &
    probe other "${variables[CURIO_DB_HOST_CQL]:-$host}" "$cql" &
    for forward in "${forwards[@]}"; do
      [[ $1 == all && ${forward%% *} != "$sql" && ${forward%% *} != "$cql" ]] || continue
      probe other 127.0.0.1 "${forward%% *}" &
    done
    wait
  } | sort
}

closed_services() {
  show_cluster "$1" | sed -n 's/ closed$//p' | paste -s -d ' '
}

run_pre_start() {
  [[ -n ${config[pre-start]} ]] || return 0
  echo "${config[pre-start]//$'\r\n'/$'\n'}" >"$RUN/pre-start"
  start_job pre-start entrypoint bash -e "$RUN/pre-start"
  while job_running pre-start; do
    tick
    reconfigured && return 1
  done
  [[ $(job_status pre-start) == 0 ]] && return
  complain "preStart exited with status $(job_status pre-start)"
  return 1
}

# Returns once the cluster answers, however long that takes. A mistake in any forward should show
# before the download; after it, one storage node that is down should keep no worker from work.
connect() {
  local tries=0 closed needed=all
  enter Connecting
  fetched && needed=database
  while true; do
    if reconfigured; then
      take_config
      stop_job tunnel
      pre_start_done=false tunnel_due=0
    fi
    if $pre_start_done || run_pre_start; then
      pre_start_done=true
      touch "$RUN/connecting"
      keep_tunnel
      closed=$(closed_services "$needed")
      [[ -z $closed ]] && return
      # A tunnel that has only just been started is no news.
      ((tries == 0)) || complain "the cluster does not answer at $closed"
      ((++tries % TRIES_A_PRE_START)) || pre_start_done=false
    fi
    pause "$RETRY_TICKS"
  done
}
