# shellcheck shell=bash
# The parameters of mode Cuzk. `curio fetch-params` cannot choose a proof, so they are fetched here.

PARAMETER_LIST=${SELF%/*}/lib/backend/parameters.list
DEFAULT_IPFS_GATEWAY=https://proofs.filecoin.io/ipfs/
declare -A PARAMETERS_GIB=([PoRep]=44 [Snap]=33)
# Each copy costs the whole download again.
COPIES=2
ARIA2_DISK_FULL=9

wanted_kib=0

forget_checked_parameters() {
  rm -f "$STATE/checked"
}

# run_fetch_job COMMAND...
run_fetch_job() {
  start_job fetch fetch "$@"
  while job_running fetch; do
    every 5 && note_fetch_progress "$(parameter_directory)" "$wanted_kib"
    tick
  done
  [[ $(job_status fetch) == 0 ]]
}

kib_of() {
  du -k "$1" 2>/dev/null | cut -f 1
}

# download CID FILE: resumes what is there. Only attempts that bring nothing are counted.
download() {
  local url idle=0 most
  url=$(setting "$DEFAULT_IPFS_GATEWAY" IPFS_GATEWAY)
  most=$(kib_of "$2")
  until run_fetch_job aria2c --no-conf --continue --file-allocation=none --auto-save-interval=10 \
    --split=16 --max-connection-per-server=16 --follow-metalink=false --follow-torrent=false \
    --auto-file-renaming=false --allow-overwrite --always-resume=false \
    --enable-color=false --show-console-readout=false --console-log-level=warn \
    --dir="${2%/*}" --out="${2##*/}" -- "${url%/}/$1"; do
    [[ $(job_status fetch) != "$ARIA2_DISK_FULL" ]] || fail "no space left on device"
    if (($(kib_of "$2") + 0 > most + 0)); then
      most=$(kib_of "$2") idle=0
    elif ((++idle >= FETCH_ATTEMPTS)); then
      fail "the download failed: aria2c exited with status $(job_status fetch) for $1"
    fi
    pause "$RETRY_TICKS"
  done
}

# has_digest FILE DIGEST
has_digest() {
  # shellcheck disable=SC2016
  run_fetch_job bash -c 'sum=$(b2sum <"$1"); echo "${1##*/} has the digest ${sum:0:32}, wanted $2"
    [[ $sum == "$2"* ]]' check "$@"
}

# fetch_file CID DIGEST FILE: cuzk finds a file under its name only once it has been checked.
fetch_file() {
  local copy
  if [[ -f $3 ]]; then
    has_digest "$3" "$2" && return
    rm -f "$3"
  fi
  for ((copy = 1; copy <= COPIES; copy++)); do
    download "$1" "$3.part"
    has_digest "$3.part" "$2" && mv "$3.part" "$3" && return
    rm -f "$3.part" "$3.part.aria2"
  done
  fail "wrong digest: $COPIES downloads of $1 were not Filecoin's file"
}

fetch_own_parameters() {
  local proof cid digest name file entry entries
  wanted_kib=0
  for proof in "${!PARAMETERS_GIB[@]}"; do
    serves "$proof" && ((wanted_kib += PARAMETERS_GIB[$proof] << 20))
  done
  mapfile -t entries < <(grep -v '^#' "$PARAMETER_LIST")
  for entry in "${entries[@]}"; do
    read -r proof cid digest name <<<"$entry"
    file=$(parameter_directory)/$name
    serves "$proof" || continue
    [[ -f $file ]] && grep -qsxF "$file" "$STATE/checked" && continue
    enter Fetching
    mkdir -p "${file%/*}"
    fetch_file "$cid" "$digest" "$file"
    echo "$file" >>"$STATE/checked"
  done
}
