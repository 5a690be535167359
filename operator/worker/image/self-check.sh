#!/bin/bash
# Fails the build of an image that could not work on a rental, and names every fault.
# For an image with curio, it reads CURIO_VERSION and, if it is set, CURIO_NETWORK. Its argument is a
# directory that holds a libcuda.so.1, for a machine with no driver.
set -uo pipefail
export LC_ALL=C

ROOT=${PROVINGFLEET_WORKER_ROOT-}
BIN=$ROOT/usr/local/bin
SAMPLE=$ROOT/opt/provingfleet/c1.json
DRIVER=${1-}
TOOLS=(
  aria2c awk b2sum base64 curl find flock pgrep pkill ps psql rsync setsid sha256sum ssh ssh-keygen
  sshd perl timeout tmux xargs
)

faults=0
fault() {
  echo "self-check: $*" >&2
  ((++faults))
}

with_driver() {
  LD_LIBRARY_PATH=${DRIVER:+$DRIVER:}${LD_LIBRARY_PATH:-/usr/lib} "$@"
}

loads() {
  local missing said
  # ldd names every missing library, where the loader stops at the first.
  missing=$(with_driver ldd "$BIN/$1" 2>/dev/null | awk '/=> not found/ { print $1 }' | xargs)
  if [[ -n $missing ]]; then
    fault "$1 needs $missing, which the image lacks. Build it on Ubuntu 24.04, and set" \
      "CUDA_VERSION to the CUDA that it was built with."
    return 1
  fi
  # Otherwise a missing function would show only when it is first called.
  said=$(LD_BIND_NOW=1 with_driver timeout 60 "$BIN/$1" --help 2>&1 </dev/null) && return
  fault "$1 does not run: --help ended with status $?: $(head -n 5 <<<"$said")"
  return 1
}

# Curio prints "curio version 1.28.1+mainnet+git_<commit>_<time>".
check_curio() {
  local said version network wanted=${CURIO_VERSION-}
  said=$(with_driver timeout 60 "$BIN/curio" --version 2>&1 </dev/null)
  if [[ ! $said =~ curio\ version\ ([^+[:space:]]+)\+([^+[:space:]]+) ]]; then
    fault "curio --version names no version and network: $(head -n 5 <<<"$said")"
    return
  fi
  version=${BASH_REMATCH[1]} network=${BASH_REMATCH[2]}
  echo "self-check: curio is $version for $network"
  wanted=${wanted#v}
  if [[ -z $wanted ]]; then
    fault "set CURIO_VERSION to the version that your cluster runs."
  elif [[ ${wanted%%+*} != "$version" ]]; then
    fault "curio is $version, but CURIO_VERSION is $CURIO_VERSION. Both must be the version that" \
      "curio --version prints on your cluster."
  fi
  wanted=${CURIO_NETWORK:-$network}
  if [[ ${wanted/#calibration/calibnet} != "$network" ]]; then
    fault "curio is built for $network, but CURIO_NETWORK is $wanted. A curio serves one network:" \
      "use one that is built for your cluster's."
  fi
}

for tool in "${TOOLS[@]}"; do
  command -v "$tool" >/dev/null || fault "$tool is not installed."
done
for key in "$ROOT"/etc/ssh/ssh_host_*_key; do
  [[ ! -e $key ]] || fault "the image holds $key, which every rental would share."
done
[[ -x $BIN/provingfleet-worker ]] || fault "provingfleet-worker is not installed."
perl -MDigest::SHA -MMIME::Base64 -e '' 2>/dev/null ||
  fault "perl lacks Digest::SHA or MIME::Base64: install the package perl."
grep -qs '"SectorNum"' "$SAMPLE" ||
  fault "the benchmark's input is not a C1 output: check BENCHMARK_INPUT."
if [[ -e $BIN/curio || -n ${CURIO_VERSION-} ]]; then
  loads curio && check_curio
else
  echo "self-check: there is no curio, so the image serves only worker.mode Cuzk"
fi
loads cuzk
loads cuzk-bench

((faults == 0)) && echo "self-check: passed"
