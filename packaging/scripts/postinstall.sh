#!/bin/sh
# Runs after an install or an upgrade, from the deb and the rpm alike.
set -e

# Only an install enables the unit. An upgrade respects one that was disabled.
installed=/var/lib/bowout/.installed
action=try-restart
if [ ! -e "$installed" ]; then
	action=restart
	systemctl enable bowout.service || action=try-restart # masked
	mkdir -p /var/lib/bowout
	: >"$installed"
fi

# While an image is being built there is no systemd to tell.
[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload
# The unit starts after the kubelet, which during a boot may be waiting for
# whatever runs this script, such as cloud-init.
case $(systemctl is-system-running || true) in
initializing | starting) set -- --no-block ;;
*) set -- ;;
esac
# A restart keeps the delay lock. A stop followed by a start would release it.
if ! systemctl "$@" "$action" bowout.service; then
	echo "bowout did not start, so this node is not protected. See: journalctl -u bowout" >&2
fi
