#!/bin/bash
# Installs the image's packages and sets up sshd. Run it as root, in an image and not on a server:
# it deletes the SSH host keys.
set -euo pipefail

# vast.ai installs these before a rental starts. If that fails, the rental bills and has no sshd.
FOR_VAST=(openssh-server tmux rsync git wget curl less locales sudo software-properties-common)
FOR_THE_WORKER=(aria2 ca-certificates openssh-client perl postgresql-client procps)
# Curio and cuzk link these. Where there are two names, Ubuntu 24.04 has the first and Debian 12
# the second.
LIBRARIES=(
  'libaio1t64 | libaio1' 'libarchive13t64 | libarchive13' 'libssl3t64 | libssl3'
  libconfig++9v5 libfuse3-3 libgmp10 libgomp1 libhwloc15 libkeyutils1 libnuma1 libstdc++6 libuuid1
  ocl-icd-libopencl1
)

export DEBIAN_FRONTEND=noninteractive
apt-get update
apt-get satisfy -y --no-install-recommends "${FOR_VAST[@]}" "${FOR_THE_WORKER[@]}" "${LIBRARIES[@]}"
apt-get clean
rm -rf /var/lib/apt/lists/*

# Ubuntu 24.04 renamed this library, which is the same on x86-64. A curio from 22.04 asks for the
# old name.
libaio=/usr/lib/x86_64-linux-gnu/libaio.so.1
[[ -e $libaio ]] || ln -s libaio.so.1t64 "$libaio"

# Every rental would share the keys that the package made. They go in the layer that made them, so
# that they cannot be read from the image either.
rm -f /etc/ssh/ssh_host_*
# The diversion outlasts an upgrade of the package. The file keeps its name, by which PAM knows it.
mkdir -p /usr/libexec/provingfleet
dpkg-divert --local --rename --divert /usr/libexec/provingfleet/sshd /usr/sbin/sshd
install -m 755 "$(dirname "$0")/sshd.sh" /usr/sbin/sshd

# Without this file, vast.ai puts each login into tmux.
touch /root/.no_auto_tmux
# Files that are allocated in advance would show as downloaded.
mkdir -p /root/.config/aria2
echo file-allocation=none >/root/.config/aria2/aria2.conf
