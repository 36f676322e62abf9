#!/bin/sh
# Runs before the files go. dpkg says "remove" and rpm "0" unless it is an upgrade.
set -e

case $1 in
remove | 0) ;;
*) exit 0 ;;
esac

systemctl --no-reload disable bowout.service || true
[ -d /run/systemd/system ] || exit 0
# The agent that runs is the chart's, and stays.
! grep -qs '^ExecStart=/var/lib/bowout/chart/' /etc/systemd/system/bowout.service || exit 0
systemctl stop bowout.service 'bowout-order-*.service' || true

# Nothing will be left here to lift a cordon or a taint. The unit's variables
# may say which Node this is, and how to reach it.
if ! systemctl show --value -p Environment bowout.service | xargs -r -n 1 printf '%s\n' |
	grep -E '^BOWOUT_(CONFIG|KUBECONFIG|NODE_NAME|API_SERVER)=' |
	xargs -d '\n' sh -c 'exec timeout 30 env "$@" /usr/bin/bowout restore --uninstall' sh; then
	echo "bowout's marks may still be on its Node. To take them off, run elsewhere:" >&2
	echo "  bowout restore NODE --uninstall --kubeconfig FILE" >&2
fi
