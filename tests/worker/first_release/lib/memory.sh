# shellcheck shell=bash
# The container's memory, from cgroup v2 or v1. `free` and cuzk both see the whole host's.

CGROUP=$ROOT/sys/fs/cgroup

# number KEY FILE...: the number after KEY, or alone on a line, in the first file that has one.
number() {
  local key=$1
  shift
  cat "$@" 2>/dev/null | sed -En "s/^$key *([0-9]+)( kB)?\$/\\1/p" | head -n 1 | grep . || echo 0
}

memory_limit() {
  local host limit
  host=$(($(number MemTotal: "$ROOT/proc/meminfo") * 1024))
  limit=$(number '' "$CGROUP/memory.max" "$CGROUP/memory/memory.limit_in_bytes")
  echo $((limit > 0 && limit < host ? limit : host))
}

# Less the idle page cache, which the download alone would fill to the limit.
memory_used() {
  local used cache
  used=$(number '' "$CGROUP/memory.current" "$CGROUP/memory/memory.usage_in_bytes")
  cache=$(number inactive_file "$CGROUP/memory.stat" "$CGROUP/memory/memory.stat")
  echo $((used > cache ? used - cache : 0))
}

oom_kills() {
  number oom_kill "$CGROUP/memory.events" "$CGROUP/memory/memory.oom_control"
}

show_memory() {
  echo "limit $(memory_limit)"
  echo "used $(memory_used)"
  echo "oom_kill $(($(oom_kills) - $(number '' "$RUN/oom-kills-at-start")))"
}
