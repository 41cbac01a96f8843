#!/usr/bin/env bash
# What clean_root.sh does inside a container: inside.sh FUNCTION [ARGUMENT...]
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

add() {
	apt-get -qq update
	apt-get -qq -o Dpkg::Use-Pty=0 install --no-install-recommends "$@" >/dev/null
}

from_clone() {
	local test_args
	read -ra test_args <<<"${TEST_ARGS:-}"
	cd
	git clone --quiet file:///trial/structpipe.git
	cd structpipe
	./dev demo
	./dev test "${test_args[@]}"
}

from_clone_as_root() {
	add git
	from_clone
	./dev package
	tests/install/check_package.sh build/structpipe_*.deb
	git status --short | diff /dev/null -
}

from_clone_as_user() {
	add git sudo
	useradd --create-home newcomer
	echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer
	chown -R newcomer /trial/structpipe.git
	runuser --login --whitelist-environment=TEST_ARGS newcomer --command "$0 from_clone"
}

# The same package at a later version, with another default settings file if text is given.
upgrade_to() {
	rm -rf next
	dpkg-deb --raw-extract /trial/structpipe.deb next
	sed -i "s/^Version: .*/&+$1/" next/DEBIAN/control
	printf '%s' "${2:-}" >>next/etc/structpipe/structpipe.conf
	dpkg-deb -Znone --build next next.deb
	dpkg "${@:3}" --install next.deb
}

from_package() {
	cd "$(mktemp -d)"
	add /trial/structpipe.deb
	id structpipe
	# Nothing else is installed yet, so this shows that the dependencies are enough.
	structpipe check -c /etc/structpipe/structpipe.conf
	for example in /usr/share/structpipe/examples/{,fence/,fm_radio/,lidar/,market/,sine_transform/,spectrometer/,xray/}*.conf; do
		structpipe check -c "$example" >/dev/null
	done
	structpipe init mine
	structpipe run -c mine/structpipe.conf mine/sample.csv -

	add git pkg-config python3-numpy python3-zmq
	git -C /trial/structpipe.git show HEAD:examples/demo.py >demo.py
	python3 demo.py /usr/bin/structpipe
	printf '#include <structpipe.h>\nint main(void) { structpipe_client_destroy(0); }\n' >user.c
	pkg-config --cflags --libs structpipe | xargs cc user.c -o user
	./user

	printf '[engine]\nstreams = 3\n' | tee edited >/etc/structpipe/structpipe.conf
	upgrade_to 1
	cmp edited /etc/structpipe/structpipe.conf
	upgrade_to 2 '# A new key.' --force-confdef
	cmp edited /etc/structpipe/structpipe.conf
	dpkg --remove structpipe
	cmp edited /etc/structpipe/structpipe.conf
	dpkg --purge structpipe
	[[ ! -e /etc/structpipe ]]
}

# What the earlier release's user wrote must give the same results, through a daemon too.
over_earlier_release() {
	cd "$(mktemp -d)"
	add /trial/earlier.deb
	local settings=/etc/structpipe/structpipe.conf version
	version=$(structpipe --version)
	printf '[engine]\nmax_delay = auto\n' >>"$settings"
	cp -r "$settings" /usr/share/structpipe/examples .
	structpipe init mine
	structpipe run -c mine/structpipe.conf mine/sample.csv before.csv

	add -o Dpkg::Options::=--force-confold /trial/structpipe.deb
	[[ $(structpipe --version) != "$version" ]]
	cmp structpipe.conf "$settings"
	printf '%s\0' examples/*.conf | xargs -0 -n 1 structpipe check -c >/dev/null
	for settings in "$settings" mine/structpipe.conf; do
		structpipe serve -c "$settings" &
		structpipe generate -c "$settings" --count 9 | structpipe send -c "$settings" -
		structpipe recv -c "$settings" --count 9 --timeout 30s made.npy
		kill $!
		wait $!
	done
	structpipe run -c mine/structpipe.conf mine/sample.csv after.csv
	cmp before.csv after.csv
}

booted() {
	systemctl start dbus
	container=$(</run/systemd/container) STRUCTPIPE_BINARY=/usr/bin/structpipe \
		python3 -m pytest -v -W ignore /trial/tests/e2e/under_systemd.py &>/trial/booted.log
}

"$@"
