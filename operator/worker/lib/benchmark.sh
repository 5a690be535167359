# shellcheck shell=bash
# The proofs that the worker asks of cuzk itself: the warm-up and the benchmark.

BENCHMARK_PROOFS=12
# One at a time would leave the GPU idle during synthesis, and understate the rate.
BENCHMARK_CONCURRENCY=3
PRECOMPUTATION_TICKS=900

warm=false

note_cuzk_progress() {
  local counts proofs total=1
  counts=$(cuzk_status 2>/dev/null | grep -Eo '"(total_completed|partitions_done)": *[0-9]+') ||
    return 0
  proofs=$(sed -n 's/"total_completed": *//p' <<<"$counts")
  [[ $phase == Benchmarking ]] && total=$((BENCHMARK_PROOFS + 1))
  advance "$counts" "${proofs:-0}" "$total"
}

# run_bench ARGUMENT...: sets `trouble` if it fails.
run_bench() {
  start_job bench benchmark cuzk-bench --addr "http://$CUZK_ADDRESS" "$@"
  while job_running bench && job_running cuzk; do
    every 5 && note_cuzk_progress
    tick
  done
  # When cuzk dies, its client may be the first to be seen gone.
  tick
  cuzk_runs || return
  trouble="cuzk-bench exited with status $(job_status bench)"
  [[ $(job_status bench) == 0 ]]
}

prove_sample() {
  run_bench "$@" --type porep --c1 "$SAMPLE" --miner-id "${sample% *}" --sector-num "${sample#* }"
}

# The value in the last report that cuzk-bench printed. It exits with 0 however many proofs failed.
reported() {
  awk -v key="$1:" '/^=== / { value = "" } $1 == key { value = $2 } END { print value }' \
    "$LOGS/benchmark.log"
}

precomputed() {
  cuzk_status 2>/dev/null | tr -d ' \n' | grep -q '"pce":\[[^]]*"porep-32g"'
}

extractions_failed() {
  grep -ac 'PCE extraction failed' "$LOGS/cuzk.log"
}

# The first proof starts a 26 GiB precomputation, which outlasts it. Each proof that arrives before
# that is cached starts another copy, and cuzk never reloads the one that it saved.
warm_porep() {
  local end failures
  failures=$(extractions_failed)
  prove_sample single || return
  trouble="the warm-up proof failed"
  [[ $(reported status) == COMPLETED ]] || return
  echo 1 >"$RUN/own-proofs"
  end=$((ticks + PRECOMPUTATION_TICKS))
  until precomputed; do
    cuzk_runs || return
    if ((ticks >= end)) || [[ $(extractions_failed) != "$failures" ]]; then
      log "cuzk shows no precomputation, and goes on without it"
      break
    fi
    tick
  done
  warm=true
}

# There is no sample of a Snap proof, so only its parameters can be loaded ahead.
warm_cuzk() {
  $warm && return
  enter Starting
  if [[ ${config[tasks]-} == UpdateProve ]]; then
    run_bench preload --circuit-id snap-32g || log "Snap's parameters were not loaded: $trouble"
    cuzk_runs && warm=true
  else
    warm_porep
  fi
}

benchmark() {
  local per_minute failed
  [[ -s $STATE/benchmark ]] && return
  # The only sample is a PoRep, whose parameters a backend for Snap alone does not have.
  in_cuzk_mode && ! serves PoRep && return
  enter Benchmarking
  if ! { start_cuzk && warm_porep &&
    prove_sample batch --count "$BENCHMARK_PROOFS" --concurrency "$BENCHMARK_CONCURRENCY"; }; then
    fail "the benchmark failed: $trouble"
  fi
  per_minute=$(reported throughput) failed=$(reported failed)
  [[ $failed == 0 && $per_minute =~ ^[0-9]+(\.[0-9]+)?$ ]] ||
    fail "the benchmark failed: ${failed:-all} of $BENCHMARK_PROOFS proofs failed"
  echo $((BENCHMARK_PROOFS + 1)) >"$RUN/own-proofs"
  awk -v rate="$per_minute" 'BEGIN { printf "%.1f\n", rate * 60 }' >"$STATE/benchmark"
}
