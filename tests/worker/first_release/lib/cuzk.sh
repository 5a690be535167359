# shellcheck shell=bash
# Sizing, starting and benchmarking cuzk.

CUZK_ADDRESS=127.0.0.1:9820
BENCHMARK_INPUT=$ROOT/opt/provingfleet/c1.json
BENCHMARK_PROOFS=12
# One at a time would leave the GPU idle during synthesis, and understate the rate.
BENCHMARK_CONCURRENCY=3

cuzk_status() {
  curl --silent --show-error --fail --noproxy '*' --max-time 3 "http://$STATUS_ADDRESS/status"
}

# cuzk charges neither its pinned buffers nor Curio to its budget: a tenth is left, 8 GiB at least.
budget_gib() {
  local limit=$(($(memory_limit) >> 30)) margin
  margin=$((limit > 80 ? limit / 10 : 8))
  echo $((limit > margin ? limit - margin : 1))
}

# Returns once it answers, or with 1 if it exits first.
start_cuzk() {
  job_running cuzk && return
  cat >"$RUN/cuzk.toml" <<TOML
[daemon]
listen = "$CUZK_ADDRESS"
status_listen = "$STATUS_ADDRESS"

[srs]
param_cache = "$(parameter_directory)"

[memory]
total_budget = "$(budget_gib)GiB"
TOML
  start_job cuzk cuzk cuzk --config "$RUN/cuzk.toml"
  until cuzk_status &>/dev/null; do
    job_running cuzk || return 1
    tick
  done
}

note_benchmark_progress() {
  local counts proofs
  counts=$(cuzk_status 2>/dev/null | grep -Eo '"(total_completed|partitions_done)": *[0-9]+') ||
    return 0
  proofs=$(sed -n 's/"total_completed": *//p' <<<"$counts")
  advance "$counts" "${proofs:-0}" $((BENCHMARK_PROOFS + 1))
}

# run_bench VERB OPTION...
run_bench() {
  start_job bench benchmark cuzk-bench --addr "http://$CUZK_ADDRESS" "$@" \
    --type porep --c1 "$BENCHMARK_INPUT"
  while job_running bench && job_running cuzk; do
    every 5 && note_benchmark_progress
    tick
  done
  # When cuzk dies, its client may be the first to be seen gone.
  tick
  job_running cuzk || fail "the benchmark failed: cuzk exited with status $(job_status cuzk)"
  [[ $(job_status bench) == 0 ]] ||
    fail "the benchmark failed: cuzk-bench exited with status $(job_status bench)"
}

summary_line() {
  sed -n '/=== Batch Summary ===/,$p' "$LOGS/benchmark.log" |
    awk -v key="$1:" '$1 == key { print $2; exit }'
}

benchmark() {
  local per_minute failed
  [[ -s $STATE/benchmark ]] && return
  enter Benchmarking
  start_cuzk || fail "the benchmark failed: cuzk exited with status $(job_status cuzk)"
  # The first proof loads the parameters and precomputes the circuit.
  run_bench single
  run_bench batch --count "$BENCHMARK_PROOFS" --concurrency "$BENCHMARK_CONCURRENCY"
  # cuzk-bench exits with 0 however many proofs failed.
  per_minute=$(summary_line throughput) failed=$(summary_line failed)
  [[ $failed == 0 && $per_minute =~ ^[0-9]+(\.[0-9]+)?$ ]] ||
    fail "the benchmark failed: ${failed:-all} of $BENCHMARK_PROOFS proofs failed"
  awk -v rate="$per_minute" 'BEGIN { printf "%.1f\n", rate * 60 }' >"$STATE/benchmark"
}
