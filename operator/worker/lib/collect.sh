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
  cuzk_status &>"$slow/cuzk-status" &
  cuzk_metrics >"$slow/cuzk-metrics" 2>/dev/null &
  show_access &>"$slow/cluster" &
  ps -eo pid,etimes,rss,comm | section processes
  show_memory | section memory
  df -Pk "$(parameter_directory)" 2>/dev/null | section disk
  for name in "${LOG_NAMES[@]}"; do log_tail "$name" | section "$name"; done
  wait
  for name in gpu cuzk-status cuzk-metrics cluster; do section "$name" <"$slow/$name"; done
  rm -r "$slow"
}
