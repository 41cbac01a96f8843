#!/usr/bin/env bash
# Tries the committed tree as a newcomer gets it, in containers made from a minimal Debian root.
#
#   sudo tests/install/clean_root.sh FOLDER [STAGE...]
#
#   root     clone, then ./dev demo, ./dev test and ./dev package, as root
#   user     clone, then ./dev demo and ./dev test, as a user who has sudo
#   package  install the package, use it, and upgrade it over edited settings
#            and, if EARLIER names the package of an earlier release, over that
#   systemd  boot a root with the package, and run tests/e2e/under_systemd.py there
#
# FOLDER keeps the root, which is bootstrapped from this machine's Debian mirror the first time, and
# the package that the root stage built. PACKAGE names another one. TEST_ARGS goes to ./dev test.
# It needs debootstrap and systemd-container.
set -euo pipefail
checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
folder=$(realpath "${1:?usage: clean_root.sh FOLDER [STAGE...]}")
stages=("${@:2}")
((${#stages[@]})) || stages=(root user package systemd)
package=${PACKAGE:-$folder/structpipe.deb}
root=$folder/current

bootstrap() {
	local mirror release
	# shellcheck disable=SC2016 # These are apt's variables.
	read -r mirror release < <(apt-get indextargets --format '$(REPO_URI) $(CODENAME)' \
		'Origin: Debian' 'Label: Debian' | sort -k 2)
	rm -rf --one-file-system "$root"
	debootstrap --variant=minbase "$release" "$root" "$mirror"
	mv "$root" "$folder/minimal"
}

fresh_root() {
	rm -rf --one-file-system "$root"
	cp -a "$folder/minimal" "$root"
	# However this machine reaches its mirror, the container does the same.
	cp /etc/hosts "$root/etc"
	apt-config dump | grep -E '^Acquire::(https?::Proxy|Check-)' \
		>"$root/etc/apt/apt.conf.d/host" || true
	git clone --quiet --bare --no-hardlinks "$checkout" "$root/trial/structpipe.git"
	cp -r "$checkout/tests" "$root/trial"
}

# Where no systemd gives the container control groups of its own, this does.
container() {
	local options=(--quiet --directory "$root" --console=pipe --register=no --link-journal=no
		--resolv-conf=copy-host --bind "$folder/archives:/var/cache/apt/archives")
	if [[ -d /run/systemd/system ]]; then
		systemd-nspawn "${options[@]}" "$@"
		return
	fi
	local groups status=0
	mapfile -t groups < <(findmnt --list --noheadings --output TARGET,FSTYPE,OPTIONS |
		awk -v name="structpipe-$$" '$2 == "cgroup2" || /name=systemd/ {print $1 "/" name}')
	mkdir "${groups[@]}"
	(
		for group in "${groups[@]}"; do
			echo "$BASHPID" >"$group/cgroup.procs"
		done
		exec systemd-nspawn "${options[@]}" --keep-unit "$@"
	) || status=$?
	find "${groups[@]}" -depth -type d -delete
	return "$status"
}

inside() {
	container --as-pid2 --setenv=TEST_ARGS="${TEST_ARGS:-}" /trial/tests/install/inside.sh "$@"
}

stage_root() {
	inside from_clone_as_root
	cp "$root"/root/structpipe/build/structpipe_*.deb "$folder/structpipe.deb"
}

stage_user() {
	inside from_clone_as_user
}

stage_package() {
	cp "$package" "$root/trial/structpipe.deb"
	inside from_package
	[[ -n ${EARLIER:-} ]] || return 0
	cp "$EARLIER" "$root/trial/earlier.deb"
	inside over_earlier_release
}

stage_systemd() {
	cp "$package" "$root/trial/structpipe.deb"
	inside add systemd dbus python3-numpy python3-pytest python3-zmq /trial/structpipe.deb
	local status=0
	container --boot --private-network -- systemd.show_status=no \
		'systemd.run="/trial/tests/install/inside.sh booted"' </dev/null || status=$?
	cat "$root/trial/booted.log"
	return "$status"
}

mkdir -p "$folder/archives"
[[ -d $folder/minimal ]] || bootstrap
for stage in "${stages[@]}"; do
	echo "clean_root: $stage, at $SECONDS s"
	fresh_root
	"stage_$stage"
done
rm -rf --one-file-system "$root"
echo "clean_root: passed in $SECONDS s: ${stages[*]}"
