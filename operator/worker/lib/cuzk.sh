# shellcheck shell=bash
# Sizing and starting cuzk.

# cuzk's example configuration advises this many, on a machine with more.
MOST_GPU_THREADS=32

trouble=''

cuzk_status() {
  curl --silent --show-error --fail --noproxy '*' --max-time 3 "http://$STATUS_ADDRESS/status"
}

# Its status counts only the proofs that fail their self-check. Its metrics count every failure.
cuzk_metrics() {
  timeout -s KILL 3 cuzk-bench --addr "http://$CUZK_ADDRESS" metrics |
    grep -E '^cuzk_proofs_(completed|failed)_total ' &&
    echo "own_proofs $(number '' "$RUN/own-proofs")"
}

# cuzk charges neither its pinned buffers nor Curio to its budget: a tenth is left, 8 GiB at least.
budget_gib() {
  local limit=$(($(memory_share) >> 30)) margin
  margin=$((limit > 80 ? limit / 10 : 8))
  echo $((limit > margin ? limit - margin : 1))
}

cuzk_runs() {
  job_running cuzk && return
  trouble="cuzk exited with status $(job_status cuzk)"
  return 1
}

# Returns once it answers, or with 1 if it exits first.
start_cuzk() {
  local threads
  job_running cuzk && return
  threads=$(cpu_share) warm=false
  rm -f "$RUN/own-proofs"
  cat >"$RUN/cuzk.toml" <<TOML
[daemon]
listen = "$CUZK_ADDRESS"
status_listen = "$STATUS_ADDRESS"

[srs]
param_cache = "$(parameter_directory)"

[memory]
total_budget = "$(budget_gib)GiB"

[synthesis]
threads = $threads

[gpus]
gpu_threads = $(least "$threads" $((threads ? MOST_GPU_THREADS : 0)))
TOML
  start_job cuzk cuzk cuzk --config "$RUN/cuzk.toml"
  until cuzk_status &>/dev/null; do
    cuzk_runs || return
    tick
  done
}
