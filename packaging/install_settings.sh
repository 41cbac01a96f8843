#!/bin/sh
# install_settings.sh FILE FOLDER: Meson's own rules would overwrite settings that have been edited.
set -eu
target=${DESTDIR:-}$2/$(basename "$1")
if [ -e "$target" ] || [ -L "$target" ]; then
	echo "Keeping $target"
else
	echo "Installing $1 to $target"
	install -D -m 644 "$1" "$target"
fi
