#!/usr/bin/env bash
# run.sh BUILD_DIR SECONDS [TARGET...]: runs each fuzz target for that long. `./dev fuzz` calls it.
# FUZZ_SEED makes a run repeat: it fixes the random numbers, and ignores what earlier runs learnt.
set -euo pipefail
seeds=$(dirname "${BASH_SOURCE[0]}")/seeds
programs=$1/tests/fuzz
seconds=$2
targets=("${@:3}")
((${#targets[@]})) || mapfile -t targets < <(ls "$seeds")

status=0
for target in "${targets[@]}"; do
	work=$programs/$target.work
	corpus=$work/corpus${FUZZ_SEED:+-seeded}
	[[ -z ${FUZZ_SEED:-} ]] || rm -rf "$corpus"
	mkdir -p "$corpus"
	starts=("$seeds/$target")
	[[ $target != settings ]] || starts+=(config)
	if "$programs/$target" -max_total_time="$seconds" -seed="${FUZZ_SEED:-0}" -max_len=8192 \
		-timeout=30 -artifact_prefix="$work/" "$corpus" "${starts[@]}" 2>"$work/log"; then
		echo "fuzz: $target: $(grep DONE "$work/log" | tr -d '#' |
			awk '{print $1, "inputs,", $4, "edges covered, no finding"}')"
	else
		tail -n 60 "$work/log"
		echo "fuzz: $target: FAILED; $programs/$target FILE repeats it for the file above"
		status=1
	fi
done
exit "$status"
