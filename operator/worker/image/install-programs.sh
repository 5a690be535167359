#!/bin/bash
# Installs the worker script, and the user's programs from the directory that is given.
set -euo pipefail

ROOT=${PROVINGFLEET_WORKER_ROOT-}
programs=${1:?give the directory that holds cuzk and cuzk-bench, and curio for mode Curio}
worker=$(dirname "$0")/..

# An image for mode Cuzk alone has no curio, and is built with no CURIO_VERSION.
names=(cuzk cuzk-bench)
[[ ! -e $programs/curio && ! -L $programs/curio && -z ${CURIO_VERSION-} ]] || names+=(curio)

for name in "${names[@]}"; do
  if [[ ! -f $programs/$name ]]; then
    echo "$name is missing. Copy cuzk and cuzk-bench, and curio for mode Curio, into one directory," \
      "as files and not links, and build with --build-context programs=DIRECTORY. See docs/getting-started/worker-image.md." >&2
    exit 1
  fi
  install -D -m 755 "$programs/$name" "$ROOT/usr/local/bin/$name"
done

install -D -m 755 -t "$ROOT/opt/provingfleet" "$worker/provingfleet-worker"
cp -R "$worker/lib" "$ROOT/opt/provingfleet/"
ln -sf "$ROOT/opt/provingfleet/provingfleet-worker" "$ROOT/usr/local/bin/"
