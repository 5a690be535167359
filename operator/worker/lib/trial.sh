# shellcheck shell=bash
# What `provingfleet trial` asks of a worker that has no cluster.

# program_fact PROGRAM ARGUMENT: its exit status, and the first line that it printed.
program_fact() {
  local said
  said=$(timeout -s KILL 30 "$@" 2>&1 </dev/null)
  echo "fact $1 $? ${said%%$'\n'*}"
}

# In cores, from cgroup v2 or v1. 0 if there is none.
trial_core_quota() {
  cat "$CGROUP/cpu.max" "$CGROUP"/cpu/cpu.cfs_{quota,period}_us 2>/dev/null | tr '\n' ' ' |
    awk '$1 ~ /^[0-9]+$/ && $2 > 0 { cores = $1 / $2 } END { print cores + 0 }'
}

trial_facts() {
  local program host limit
  # A login over SSH does not have the image's variables.
  # shellcheck disable=SC1091
  [[ -f $RUN/environment ]] && source "$RUN/environment"
  echo "fact modes Curio Cuzk"
  for program in curio cuzk cuzk-bench aria2c; do program_fact "$program" --help; done
  program_fact nvidia-smi -L
  host=$(($(number MemTotal: "$ROOT/proc/meminfo") >> 10))
  limit=$(($(number '' "$CGROUP/memory.max" "$CGROUP/memory/memory.limit_in_bytes") >> 20))
  echo "fact host-memory-mib $host"
  # cgroup v1 writes a huge number where there is no limit.
  echo "fact memory-limit-mib $((limit > host ? 0 : limit))"
  echo "fact host-cores $(nproc)"
  echo "fact core-quota $(trial_core_quota)"
}

# Takes a public key, and authorises it as the gateway's. A configuration would start the download.
trial_key() {
  config=([mode]=Cuzk [gateway-key]=$(head -n 1))
  keep_gateway_key
}

# Takes a configuration, and keeps a copy that marks this one alone as a trial's.
trial_benchmark() {
  cat >"$STATE/trial" && configure <"$STATE/trial"
}

# With a trial's configuration it never returns, so nothing connects and Curio never runs.
run_trial() {
  [[ -f $STATE/trial && ${config[digest]} == "$(digest_of "$STATE/trial")" ]] || return 0
  fetch_parameters
  benchmark
  stop_job cuzk
  enter Waiting
  until reconfigured || [[ ${config[digest]} != "$(digest_of "$STATE/trial")" ]]; do tick; done
  exec "$SELF" supervise
}
