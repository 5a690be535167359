# shellcheck shell=bash
# The gateway's line in authorized_keys, which opens cuzk's port and nothing else.

AUTHORIZED_KEYS=$ROOT/root/.ssh/authorized_keys
GATEWAY_COMMENT=provingfleet-gateway
# `port-forwarding` allows remote forwards too, and a key's options cannot refuse them all. The
# image's sshd does. Under another sshd, this leaves them only a port that is taken.
GATEWAY_OPTIONS="restrict,port-forwarding,permitopen=\"$CUZK_ADDRESS\",permitlisten=\"127.0.0.1:22\""
GATEWAY_OPTIONS+=',command="/bin/false"'
PUBLIC_KEY='^((ssh|ecdsa)-[a-z0-9-]+ [A-Za-z0-9+/]+=*)($|[[:space:]])'

# Sets `wanted` to the line that should be there, and `found` to those that are. It runs at every
# tick, so it starts no process.
compare_gateway_lines() {
  local line
  wanted='' found=''
  [[ ${config[gateway-key]-} =~ $PUBLIC_KEY ]] &&
    wanted="$GATEWAY_OPTIONS ${BASH_REMATCH[1]} $GATEWAY_COMMENT"
  [[ -f $AUTHORIZED_KEYS ]] || return 0
  while IFS= read -r line || [[ -n $line ]]; do
    [[ $line == *" $GATEWAY_COMMENT" ]] && found+=$line
  done <"$AUTHORIZED_KEYS"
}

# vast.ai rewrites the file at times, and drops the lines that it did not add.
keep_gateway_key() {
  local wanted found
  in_cuzk_mode || return 0
  compare_gateway_lines
  [[ $found != "$wanted" ]] || return 0
  mkdir -p "${AUTHORIZED_KEYS%/*}"
  # sed replaces the file only once the copy is whole, so a full disk cannot lock the operator out.
  [[ -z $found ]] || sed -i "/ $GATEWAY_COMMENT\$/d" "$AUTHORIZED_KEYS" || return
  [[ -n $wanted ]] || return 0
  [[ -z $(tail -c 1 "$AUTHORIZED_KEYS" 2>/dev/null) ]] || wanted=$'\n'$wanted
  echo "$wanted" >>"$AUTHORIZED_KEYS" && log "authorised the gateway's key"
}

show_gateway_key() {
  local wanted found
  compare_gateway_lines
  if [[ -n $wanted && $found == "$wanted" ]]; then
    echo "gateway-key authorised: $(ssh-keygen -lf - <<<"$wanted" | cut -d ' ' -f 2)"
  else
    echo "gateway-key missing"
  fi
}
