#!/bin/sh
# Runs after the files have gone. Reports and settings stay until a purge.
set -e

chart_runs() { grep -qs '^ExecStart=/var/lib/bowout/chart/' /etc/systemd/system/bowout.service; }

case $1 in
purge)
	chart_runs || rm -rf /var/lib/bowout
	rm -f /etc/bowout/config.yaml
	rmdir /etc/bowout 2>/dev/null || true
	exit 0
	;;
remove | 0) ;;
*) exit 0 ;;
esac

[ -d /run/systemd/system ] || exit 0
# The chart's agent writes its own drop-ins, in place of the package's, as it starts.
if chart_runs; then
	systemctl daemon-reload || true
	systemctl try-restart bowout.service || true
	exit 0
fi
# An agent in a pod shares this directory, and holds a lock on a file in it.
# The kernel lists a lock as MAJOR:MINOR:INODE, and other file systems have the same inode numbers.
is_locked() {
	device=$(stat -c %d "$1" 2>/dev/null) &&
		grep -qs "$(printf ' %02x:%02x:%s ' $((device >> 8 & 0xfff)) $((device & 0xff | device >> 12 & 0xfff00)) "$(stat -c %i "$1")")" /proc/locks
}
if ! is_locked /run/bowout/agent.lock; then
	rm -rf /run/bowout /var/lib/bowout/overflow
fi
for file in /run/systemd/system/*.d/bowout.conf; do
	rm -f "$file"
	rmdir "${file%/*}" 2>/dev/null || true
done
systemctl daemon-reload || true
# An agent that only had dry-run on never raised logind's limit.
[ -e /run/systemd/logind.conf.d/zz-bowout.conf ] || exit 0
# A kubelet that found the limit high enough has written no drop-in of its own.
if systemd-inhibit --list --no-pager | grep -q '^kubelet '; then
	exit 0
fi
rm -f /run/systemd/logind.conf.d/zz-bowout.conf
# Before systemd 253 logind has no reload command, only this signal.
systemctl kill --kill-who=main --signal=HUP systemd-logind.service || true
