#!/bin/sh
# Runs after an install or an upgrade, from the deb and the rpm alike.
# Under rpm-ostree it runs with no systemd, and with /var read-only.
set -e

notes=/run/bowout-package
trap 'rm -rf $notes 2>/dev/null || true' EXIT

# On a first install rpm says "1", and dpkg names no earlier version.
case $1:${2-} in
1: | configure:) first=true ;;
*) first=false ;;
esac
[ ! -e $notes/install ] || first=true

# Only an install enables the unit. An upgrade respects one that was disabled.
# rpm-ostree ignores "enable", and goes by the preset.
action=try-restart
if $first && systemctl --no-reload preset bowout.service && systemctl --quiet is-enabled bowout.service; then
	action=restart
fi

# While an image is being built there is no systemd to tell.
[ -d /run/systemd/system ] || exit 0
# A reload can take GPUs away from running containers, so it needs a reason.
if [ ! -e $notes/units ] ||
	[ "$(cat $notes/units)" != "$(cat /usr/lib/systemd/system/bowout.service /usr/lib/systemd/system/*.d/bowout.conf)" ]; then
	systemctl daemon-reload
fi
# During a boot, a unit that bowout starts after may be waiting for whatever
# runs this script, such as cloud-init.
case $(systemctl is-system-running || true) in
initializing | starting) set -- --no-block ;;
*) set -- ;;
esac
# A restart keeps the delay lock. A stop followed by a start would release it.
if ! systemctl "$@" "$action" bowout.service; then
	echo "bowout did not start, so this node is not protected. See: journalctl -u bowout" >&2
fi
