#!/bin/bash
# enter.sh ROOT COMMAND...: runs the command as root, with ROOT as / and a clean environment.
# Mounts made under ROOT beforehand stay in place; those made here end with the command.
set -euo pipefail
[[ -n ${ENTERED:-} ]] || ENTERED=1 exec unshare --mount "$0" "$@"

root=$(realpath -e "$1")
mount --rbind "$root" "$root"
cd "$root"
for folder in dev proc sys; do mount --rbind "/$folder" "$folder"; done
mount -t tmpfs tmpfs dev/shm
# Not chroot: under it, the kernel refuses the namespaces that some tests make.
pivot_root . mnt
exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin \
  ${http_proxy:+"http_proxy=$http_proxy"} \
  bash -c 'cd / && umount --lazy /mnt && exec "$@"' enter "${@:2}"
