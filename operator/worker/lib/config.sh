# shellcheck shell=bash
# The configuration: lines of `KEY BASE64`, the last of which is the digest of the others.

declare -A config=() variables=()
forwards=()

digest_of() {
  tail -n 1 "$1" | sed -n 's/^digest //p' | base64 -d 2>/dev/null
}

stored_digest() {
  [[ -f $STATE/config ]] && digest_of "$STATE/config"
}

configure() {
  local new sum
  new=$(mktemp "$STATE/config.XXXXXX") || return
  cat >"$new"
  sum=$(head -n -1 "$new" | sha256sum)
  if [[ $(digest_of "$new") != "${sum:0:16}" ]]; then
    rm "$new"
    echo "the configuration did not arrive whole" >&2
    return 1
  fi
  mv "$new" "$STATE/config" && touch "$RUN/reconfigured"
}

reconfigured() {
  [[ -e $RUN/reconfigured ]]
}

# Values are only ever data: nothing here is evaluated.
load_config() {
  local key encoded value
  config=() variables=() forwards=()
  while read -r key encoded; do
    IFS= read -r -d '' value < <(base64 -d <<<"$encoded")
    case $key in
      env) variables[${value%%=*}]=${value#*=} ;;
      forward) forwards+=("$value") ;;
      *) config[$key]=$value ;;
    esac
  done <"$STATE/config"
  # There, `pre-start` holds what stops a script that does not know the mode.
  [[ ${config[mode]-} != Cuzk ]] || config[pre-start]=${config[cuzk-pre-start]-}
  : "${variables[NO_COLOR]:=1}"
  : "${variables[FIL_PROOFS_PARAMETER_CACHE]:=$ROOT/var/tmp/filecoin-proof-parameters}"
  # Curio dials storage at whatever address a node registered, which no fixed forward can serve.
  if [[ -n ${config[tunnel-host]-} && -n ${variables[PROVINGFLEET_SOCKS_PORT]-} ]]; then
    variables[HTTP_PROXY]=socks5://127.0.0.1:${variables[PROVINGFLEET_SOCKS_PORT]}
  fi
  # The driver would learn the nodes' own addresses, and go round the tunnel.
  [[ -z ${config[tunnel-host]-} ]] || : "${variables[CURIO_DB_LOAD_BALANCE]:=false}"
}

# read_setting INTO DEFAULT NAME...: the first of the variables that Curio will find set, ours or
# the image's. It keeps a newline at the end, which a Secret often has and Curio does not remove.
read_setting() {
  local _name _value
  for _name in "${@:3}"; do
    _value=${variables[$_name]-${!_name-}}
    [[ -z $_value ]] || break
  done
  printf -v "$1" %s "${_value:-$2}"
}

# setting DEFAULT NAME...
setting() {
  local _found
  read_setting _found "$@"
  printf '%s\n' "$_found"
}

take_config() {
  rm -f "$RUN/reconfigured"
  load_config
}

parameter_directory() {
  echo "${variables[FIL_PROOFS_PARAMETER_CACHE]-$ROOT/var/tmp}"
}

# Becomes the command. Exported, not passed to `env`, whose arguments any process can read.
exec_with_variables() {
  local _name _pairs=()
  for _name in "${!variables[@]}"; do _pairs+=("$_name=${variables[$_name]}"); done
  # As locals, they hide any variable of this script that has the same name.
  local -x "${_pairs[@]}"
  exec "$@"
}
