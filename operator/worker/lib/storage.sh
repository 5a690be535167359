# shellcheck shell=bash
# Whether Curio may run here. Any Curio node may be the one that pings every storage URL, and it
# deletes a path from the cluster's index once the path has not answered for 126 minutes.

PINGS_AT_ONCE=32
URLS_NAMED=3
CHECK_TICKS=30
# Curio is stopped once no check has passed for this long.
PATIENCE_TICKS=300

check_pid='' check_due=0 passed_at=0 obstacle=''

# The token that Curio makes from the secret on stdin.
storage_token() {
  perl -MDigest::SHA=hmac_sha256 -MMIME::Base64=decode_base64,encode_base64url -e '
    $text = join ".", map { encode_base64url($_) } q({"alg":"HS256","typ":"JWT"}), q({"Allow":["admin"]});
    print "$text.", encode_base64url(hmac_sha256($text, decode_base64(<STDIN>)))'
}

# ping_storage TOKEN ID URL: as Curio pings. Only the node that has the path answers 200, so a
# forward that hangs up, or leads to another node, does not pass. Prints `ok`, or what is wrong.
ping_storage() {
  local reply direct proxy shown=${3/\/\/*@///} scheme=${3%%:*}
  if ! find_route "$3"; then
    echo "${shown:0:120} (Curio cannot read ${scheme^^}_PROXY: look for a newline at its end," \
      "and percent-encode its password)"
    return
  fi
  reply=$(
    printf '%s = "%s"\n' header "Authorization: Bearer $1" proxy "$proxy" |
      curl --disable --config - --silent --globoff --proto =http,https --max-time 20 \
        --noproxy "$direct" --max-filesize 65536 \
        --write-out '\n%{http_code}' --url "${3%/}/stat/$2"
  ) || reply=000
  case $reply in
    '{'*$'\n200') echo ok ;;
    *000) echo "${shown:0:120} (no reply)" ;;
    *404) echo "${shown:0:120} (the node there does not have this path)" ;;
    *401) echo "${shown:0:120} (it refuses StorageRPCSecret)" ;;
    *) echo "${shown:0:120} (HTTP ${reply: -3}, with no statistics)" ;;
  esac
}

# ping_all TOKEN, with lines of `ID URL` on stdin.
ping_all() {
  local id url running=0
  while read -r id url; do
    ((++running <= PINGS_AT_ONCE)) || wait -n
    ping_storage "$1" "$id" "$url" &
  done
  wait
}

# storage_secret ROWS: that of the last of Curio's layers that has one.
storage_secret() {
  local layer layers found secret=''
  IFS=, read -r -a layers <<<"base,${config[layers]:-$(setting '' CURIO_LAYERS)}"
  for layer in "${layers[@]}"; do
    found=$(layer=$layer awk '$1 == "secret" && $2 == ENVIRON["layer"] { print $3 }' <<<"$1")
    secret=${found:-$secret}
  done
  echo "$secret"
}

# check_access start|running: prints why Curio may not run, or `ok`. Nothing else is a pass, so
# a list that was not read is never taken for an empty one.
check_access() {
  local rows lacking paths urls answers='' dead
  rows=$(read_database) || { database_complaint "$rows"; return; }
  lacking=$(sed -n 's/^lacks //p' <<<"$rows" | paste -s -d ',')
  if [[ $1 == start && -n $lacking ]]; then
    echo "the database refuses the role: it lacks ${lacking/,/ and }"
    return
  fi
  # Curio keeps the secret that it started with, so the checks of a running Curio do too.
  [[ $1 != start ]] || storage_secret "$rows" | storage_token >"$RUN/storage-token"
  paths=$(sed -n 's/^path //p' <<<"$rows") urls=$(grep -c '^path ' <<<"$rows")
  [[ -z $paths ]] || answers=$(ping_all "$(<"$RUN/storage-token")" <<<"$paths")
  # The answers are counted, because a ping that is killed complains of nothing.
  [[ -n $urls && $(grep -cx ok <<<"$answers") == "$urls" ]] && echo ok && return
  dead=$(grep -vx ok <<<"$answers" | sort -u)
  [[ -n $dead ]] || return
  awk -v most="$URLS_NAMED" '
    NR <= most { printf "%s%s", NR == 1 ? "storage does not answer at " : ", ", $0 }
    END { print (NR > most ? " and " (NR - most) " more" : "") }' <<<"$dead"
}

# A check runs beside the supervisor, which has cuzk and the tunnel to look after meanwhile.
begin_check() {
  rm -f "$RUN/access"
  check_access "$1" >"$RUN/access" &
  check_pid=$!
}

checking() {
  [[ -n $check_pid ]] && kill -0 "$check_pid" 2>/dev/null
}

# Sets `obstacle`, and succeeds if there is none.
end_check() {
  check_pid='' check_due=$((ticks + CHECK_TICKS))
  obstacle=$(<"$RUN/access")
  [[ $obstacle == ok ]] && obstacle='' passed_at=$ticks && return
  : "${obstacle:=the cluster does not answer: its check did not finish}"
  return 1
}

may_start_curio() {
  begin_check start
  while checking; do tick; done
  end_check
}

# Called at each tick while Curio runs. A check that hangs counts as one that fails.
may_keep_curio() {
  if [[ -z $check_pid ]]; then
    ((ticks < check_due)) || begin_check running
  elif ! checking; then
    end_check
    complain "$obstacle"
  fi
  ((ticks - passed_at < PATIENCE_TICKS))
}
