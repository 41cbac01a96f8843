# Bash completion for structpipe. Commands and options come from its --help, and the keys of --set
# from the annotated settings file.
# shellcheck shell=bash

_structpipe_keys() {
	local line section=
	local file=${BASH_SOURCE[0]%/*}/../../structpipe/examples/structpipe.conf
	[[ -r $file ]] || return 0
	while read -r line; do
		if [[ $line =~ ^\[(.*)\]$ ]]; then
			section=${BASH_REMATCH[1]}
		elif [[ $section != params && $line =~ ^#?([a-z_]+)\ = ]]; then
			echo "$section.${BASH_REMATCH[1]}="
		fi
	done <"$file"
}

# An empty answer makes bash complete file names, which is right for every other argument.
_structpipe() {
	local program=${1/#\~\//$HOME/} current=$2 previous=$3 words=
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	if ((COMP_CWORD == 1)) && [[ $current == -* ]]; then
		words='--help --version'
	elif ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		words=$("$program" --help 2>/dev/null |
			sed -nE '/^Commands:/,/^$/s/^  ([^ ]+).*/\1/p')
	elif [[ $previous == --set ]]; then
		words=$(_structpipe_keys)
	elif [[ $current == -* ]]; then
		words=$("$program" help "${COMP_WORDS[1]}" 2>/dev/null |
			sed -nE '/^Options:/,/^$/s/^  (-., )?(--[^ ]+).*/\2/p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
	if [[ ${COMPREPLY[0]:-} == *= ]]; then
		compopt -o nospace 2>/dev/null
	fi
}

complete -o default -F _structpipe structpipe
