# shellcheck shell=bash
# The evidence for a Diagnosis. Every line is behind a `|`, so that no log can open a section.

TAIL_BYTES=32768
TAIL_LINES=200

section() {
  echo "## $1"
  head -c 60000 | awk '{ print "|" $0 }'
}

# Whole lines only: half of a secret would not be recognised, and so not redacted.
log_tail() {
  local file=$LOGS/$1.log first=1
  [[ -f $file ]] || return 0
  (($(stat -c %s "$file") > TAIL_BYTES)) && first=2
  tail -c "$TAIL_BYTES" "$file" | tail -n "+$first" | grep -av '^TIMELINE,' | tail -n "$TAIL_LINES"
}

show_gpu() {
  timeout -s KILL 3 nvidia-smi --format=csv,noheader \
    --query-gpu=name,utilization.gpu,memory.used,memory.total 2>&1
  (($? != 137)) || echo "nvidia-smi did not answer within 3 s"
}

# It prints nothing for a sound GPU. A card without ECC answers [N/A], which counts as 0.
show_gpu_health() {
  local fields=index,temperature.gpu
  fields+=,clocks_throttle_reasons.hw_thermal_slowdown,clocks_throttle_reasons.sw_thermal_slowdown
  fields+=,retired_pages.dbe,retired_pages.pending,ecc.errors.uncorrected.volatile.total
  timeout -s KILL 3 nvidia-smi --format=csv,noheader,nounits --query-gpu="$fields" | awk -F', ' '
    NF != 7 { next }
    $3 == "Active" || $4 == "Active" { print "GPU " $1 ": thermal slowdown at " $2 " C" }
    $5 + 0 > 0 { print "GPU " $1 ": " $5 " memory pages retired for double-bit errors" }
    $6 == "Yes" { print "GPU " $1 ": memory pages wait to be retired" }
    $7 + 0 > 0 { print "GPU " $1 ": " $7 " uncorrected ECC errors" }'
}

show_access() {
  if in_cuzk_mode; then
    show_gateway_key
  elif [[ -e $RUN/connecting ]]; then
    show_cluster all
  fi
}

collect() {
  local name slow
  report | section report
  [[ -f $STATE/config ]] && load_config
  # What may hang runs side by side, and comes last.
  slow=$(mktemp -d "$RUN/collect.XXXXXX") || return
  show_gpu >"$slow/gpu" 2>/dev/null &
  show_gpu_health >"$slow/gpu-health" 2>/dev/null &
  cuzk_status &>"$slow/cuzk-status" &
  cuzk_metrics >"$slow/cuzk-metrics" 2>/dev/null &
  show_access &>"$slow/cluster" &
  ps -eo pid,etimes,rss,comm | section processes
  show_memory | section memory
  df -Pk "$(parameter_directory)" 2>/dev/null | section disk
  for name in "${LOG_NAMES[@]}"; do log_tail "$name" | section "$name"; done
  wait
  for name in gpu gpu-health cuzk-status cuzk-metrics cluster; do
    section "$name" <"$slow/$name"
  done
  rm -r "$slow"
}
