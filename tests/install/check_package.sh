#!/usr/bin/env bash
# check_package.sh FILE.deb: checks what a package holds, without installing it.
set -euo pipefail
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
trap 'echo "check_package: failed: $BASH_COMMAND" >&2' ERR
dpkg-deb --raw-extract "$1" "$tree"
version=$(dpkg-deb --field "$1" Version)
depends=$(dpkg-deb --field "$1" Depends)
cd "$tree"

ls usr/lib/systemd/system/structpipe{,@}.service usr/lib/sysusers.d/structpipe.conf \
	usr/lib/*/{libstructpipe.so,libstructpipe.so.1,pkgconfig/structpipe.pc} \
	usr/include/{structpipe.h,structpipe/tile.cuh} \
	usr/share/bash-completion/completions/structpipe \
	usr/share/man/man1/structpipe.1.gz usr/share/man/man5/structpipe.conf.5.gz \
	usr/share/doc/structpipe/{copyright,docs/installing.md} \
	usr/share/structpipe/{examples/{structpipe.conf,lidar/lidar.c},transforms/kinematics.c} >/dev/null
[[ $(usr/bin/structpipe --version) == "structpipe $version" ]]
[[ $(<DEBIAN/conffiles) == /etc/structpipe/structpipe.conf ]]
[[ $depends == *gcc* && $depends == *libzmq5* && $depends == *libmagic1* && $depends != *cuda* ]]
grep -qx 'ExecStart=/usr/bin/structpipe serve -c /etc/structpipe/structpipe.conf' \
	usr/lib/systemd/system/structpipe.service
usr/bin/structpipe check -c etc/structpipe/structpipe.conf --set transform.cache=cache >/dev/null
echo "check_package: passed"
