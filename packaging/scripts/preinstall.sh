#!/bin/sh
# Runs before the files arrive, and leaves notes for postinstall.sh. It can do
# without them, so nothing here may fail the install.

notes=/run/bowout-package
rm -rf $notes
case $1 in
install)
	# After a removal with no purge, dpkg tells only this script that it is no upgrade.
	mkdir $notes && touch $notes/install
	;;
upgrade | [2-9])
	mkdir $notes && cat /usr/lib/systemd/system/bowout.service /usr/lib/systemd/system/*.d/bowout.conf >$notes/units
	;;
esac 2>/dev/null
exit 0
