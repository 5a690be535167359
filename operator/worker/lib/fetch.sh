# shellcheck shell=bash
# The proof parameters.

PARAMETERS_KIB=$((135 << 20))
FETCH_ATTEMPTS=3

fetched() {
  [[ -e $(parameter_directory)/.provingfleet-complete ]]
}

# note_fetch_progress DIRECTORY KIB: progress is a file that grows or is written to, or a long
# read, since finished files are hashed.
note_fetch_progress() {
  local kib written hashed
  kib=$(du -sk "$1" 2>/dev/null | cut -f 1)
  # aria2c rewrites its control files even when nothing arrives.
  written=$(find "$1" -type f ! -name '*.aria2*' -printf '%T@\n' 2>/dev/null | sort -n | tail -n 1)
  hashed=$(pgrep -g "${groups[fetch]}" | sed 's|.*|/proc/&/io|' | xargs -r cat 2>/dev/null |
    awk '$1 == "rchar:" { sum += $2 } END { print int(sum / 2^26) }')
  advance "$kib $written $hashed" "${kib:-0}" "$2"
}

fetch_parameters() {
  if in_cuzk_mode; then fetch_own_parameters; else fetch_with_curio; fi
}

fetch_with_curio() {
  local directory attempt
  fetched && return
  enter Fetching
  directory=$(parameter_directory)
  mkdir -p "$directory"
  for ((attempt = 1; attempt <= FETCH_ATTEMPTS; attempt++)); do
    ((attempt == 1)) || pause "$RETRY_TICKS"
    start_job fetch fetch curio fetch-params 32GiB
    while job_running fetch; do
      every 5 && note_fetch_progress "$directory" "$PARAMETERS_KIB"
      tick
    done
    # It prints that it is complete after a failure too: only the status counts.
    [[ $(job_status fetch) == 0 ]] && touch "$directory/.provingfleet-complete" && return
  done
  fail "curio fetch-params exited with status $(job_status fetch)"
}
