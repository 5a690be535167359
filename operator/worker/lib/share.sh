# shellcheck shell=bash
# The rental's memory and CPUs, from cgroup v2 or v1. `free`, `nproc` and cuzk see the whole host's.

CGROUP=$ROOT/sys/fs/cgroup

# number KEY FILE...: the number after KEY, or alone on a line, in the first file that has one.
number() {
  local key=$1
  shift
  cat "$@" 2>/dev/null | sed -En "s/^$key *([0-9]+)( kB)?\$/\\1/p" | head -n 1 | grep . || echo 0
}

# The least of the arguments that are numbers above 0, or 0.
least() {
  printf '%s\n' "$@" | grep -E '^[1-9][0-9]*$' | sort -n | head -n 1 | grep . || echo 0
}

memory_limit() {
  local host limit
  host=$(($(number MemTotal: "$ROOT/proc/meminfo") * 1024))
  limit=$(number '' "$CGROUP/memory.max" "$CGROUP/memory/memory.limit_in_bytes")
  least "$limit" "$host"
}

# The cgroup may allow more than was rented, and a host that runs short kills what took more.
memory_share() {
  least "$(memory_limit)" $(($(least "${config[ram-mb]-}") << 20))
}

# 0 if neither the operator nor the cgroup says.
cpu_share() {
  local quota period
  read -r quota period < <(
    cat "$CGROUP/cpu.max" "$CGROUP"/cpu/cpu.cfs_{quota,period}_us 2>/dev/null | paste -s
  )
  quota=$(least "$quota") period=$(least "$period")
  least "${config[cores]-}" $((period ? (quota + period - 1) / period : 0))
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
