# shellcheck shell=bash
# Curio's route to a URL. Curio reads the proxy variables by Go's rules, which are not curl's, and
# a ping that took another route than Curio would prove nothing.

_LOGIN="([-A-Za-z0-9._:~!\$&'()*+,;=]|%[0-9A-Fa-f]{2})*@"
READABLE_PROXY="^((https?|socks5h?)://)?($_LOGIN)?[][A-Za-z0-9._:-]+/?\$"

# All that decides the route.
proxies() {
  setting '' HTTP_PROXY http_proxy
  setting '' HTTPS_PROXY https_proxy
  setting '' NO_PROXY no_proxy
}

# find_route URL: sets `proxy` and `direct` for curl. It fails if Go could not read the proxy.
find_route() {
  local scheme=${1%%:*} host=${1#*//} port=80 entry entries
  scheme=${scheme,,} host=${host%%/*} proxy='' direct=localhost,127.0.0.0/8,::1
  [[ $scheme == https ]] && port=443 || scheme=http
  host=${host##*@}
  [[ $host =~ ^(.*):([0-9]+)$ ]] && host=${BASH_REMATCH[1]} port=${BASH_REMATCH[2]}
  [[ $host =~ ^(localhost|127\.[0-9.]+|\[::1\])$ ]] && return
  read_setting entry '' NO_PROXY no_proxy
  IFS=, read -r -d '' -a entries <<<"${entry,,}"
  for entry in "${entries[@]}"; do
    # Go trims an entry. One with a space inside, or with another port, matches nothing.
    [[ $entry =~ ^[[:space:]]*([^[:space:]]+)[[:space:]]*$ ]] || continue
    entry=${BASH_REMATCH[1]}
    [[ $entry == '*' ]] && return
    if [[ $entry =~ ^(\[.*\]|[^:]*):([0-9]+)$ ]]; then
      [[ ${BASH_REMATCH[2]} == "$port" ]] || continue
      entry=${BASH_REMATCH[1]#\[} entry=${entry%\]}
    fi
    entry=${entry/#'*.'/.}
    # A leading dot means the subdomains alone.
    [[ $entry == ".${host,,}" ]] || direct+=,$entry
  done
  read_setting proxy '' "${scheme^^}_PROXY" "${scheme}_proxy"
  [[ -z $proxy || $proxy =~ $READABLE_PROXY ]] || return
  # Go leaves names to a SOCKS proxy.
  proxy=${proxy/#socks5:/socks5h:}
}
