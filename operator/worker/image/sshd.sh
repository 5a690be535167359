#!/bin/sh
# The image's /usr/sbin/sshd. vast.ai starts sshd before any command of ours, so the host keys are
# made here. Keys that exist are kept.
install -d -m 755 /run/sshd
ssh-keygen -A >&2
# The gateway's key may forward a port, and no option of a key refuses every other kind of forward.
exec /usr/libexec/provingfleet/sshd \
  -o AllowTcpForwarding=local -o AllowStreamLocalForwarding=no "$@"
