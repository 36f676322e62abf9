#!/bin/sh
# Does for the chart what a package manager does for the package. The host's systemd runs it.
#
#   chart.sh install PID STAMP HOOKS-DIR   for the pod's launcher, whose files it reads through /proc
#   chart.sh remove                        for the agent, once the chart has gone
#   chart.sh give-way                      for the agent, once a pod has an agent of its own
set -eu
umask 022

state=/var/lib/bowout
# This is a link if nothing may be run from /var.
dir=$state/chart
run=/run/bowout
unit=/etc/systemd/system/bowout.service
# In place of "systemctl enable", whose link is left to say whether a package is enabled.
wants=/etc/systemd/system/multi-user.target.d/bowout-chart.conf

is_ours() { grep -qs "^ExecStart=$dir/" $unit; }

going_down() {
	[ "$(systemctl is-system-running)" = stopping ] ||
		[ "$(busctl --timeout=2 get-property org.freedesktop.login1 /org/freedesktop/login1 \
			org.freedesktop.login1.Manager PreparingForShutdown 2>/dev/null)" = "b true" ]
}

# put replaces the file $3 with $2 in one step, even if the power fails.
put() {
	install -D -m "$1" "$2" "$3.new"
	sync "$3.new"
	mv -f "$3.new" "$3"
}

# copy_binary also has systemd run the copy, since SELinux may allow it less than a shell.
copy_binary() {
	install -m 755 "$launcher/exe" $dir/bowout.new && sync $dir/bowout.new &&
		systemd-run --quiet --wait --collect --property=DefaultDependencies=no $dir/bowout.new version &&
		mv -f $dir/bowout.new $dir/bowout
}

# make_dir finds a place that programs may be run from. The second is for SELinux, and the third for GKE.
make_dir() {
	mkdir -p $state
	for place in $dir /usr/local/bin/bowout.d /home/kubernetes/bin/bowout.d; do
		rm -rf $dir $place
		mkdir -m 700 $place 2>/dev/null || continue
		[ $place = $dir ] || ln -s $place $dir
		! copy_binary || return 0
		rm -rf $dir $place
	done
	echo "systemd runs no program from $state, /usr/local/bin or /home/kubernetes/bin" >&2
	return 1
}

is_our_hook() { case $(readlink "$1") in "$dir"/hooks/*) ;; *) false ;; esac }

# unlink_hooks takes away the links to the chart's hooks, except those that the file $1 lists.
unlink_hooks() {
	[ -e $dir/links ] || return 0
	while IFS= read -r link; do
		if is_our_hook "$link" && ! grep -qxF "$link" "$1"; then
			rm -f "$(readlink "$link")" "$link"
			rmdir -p "${link%/*}" 2>/dev/null || true
		fi
	done <$dir/links
}

# link_hooks puts the chart's hooks, which are named POINT.NAME, among the host's in the directory $1.
link_hooks() {
	: >$dir/links.new
	for hook in "$stage"/hooks/*; do
		[ -e "$hook" ] || continue
		name=${hook##*/}
		link=$1/${name%%.*}/${name#*.}
		if { [ -e "$link" ] || [ -L "$link" ]; } && ! is_our_hook "$link"; then
			echo "the host has a $link of its own, which is used in place of the chart's" >&2
			continue
		fi
		put 700 "$hook" "$dir/hooks/$name"
		echo "$link" | tee -a $dir/links >>$dir/links.new
		mkdir -p "${link%/*}"
		[ -L "$link" ] || ln -s "$dir/hooks/$name" "$link"
	done
	# The glob is also empty if the launcher has died.
	[ -d "$stage/hooks" ]
	unlink_hooks $dir/links.new
	mv $dir/links.new $dir/links
}

remove_files() {
	unlink_hooks /dev/null
	! is_ours || rm $unit
	rm -rf "$(readlink -f $dir)" $dir $wants $run/token
	rmdir "${wants%/*}" $state 2>/dev/null || true
}

# use_package restarts the unit as the package has it, which keeps the delay lock.
use_package() {
	remove_files
	systemctl daemon-reload
	systemctl --quiet --no-reload reenable bowout.service || true
	systemctl restart bowout.service
}

# stop_agent lets a shutdown that has just begun keep the agent, which tries again after the boot.
stop_agent() {
	systemctl stop bowout.service || true
	! going_down || exit 0
	systemctl stop 'bowout-order-*.service' || true
	systemctl --quiet --no-reload disable bowout.service || true
}

undo_failed_install() {
	rm -f $run/launcher
	if is_ours; then
		systemctl stop bowout.service || true
		remove_files
		systemctl daemon-reload
	else
		remove_files
	fi
}

# install_agent prints whose agent the host has, for the launcher.
install_agent() {
	launcher=/proc/$1
	stage=$launcher/root/stage
	mkdir -p $run
	ln -sfn "$launcher" $run/launcher

	if ! is_ours && { [ -e $unit ] || systemctl --quiet is-enabled bowout.service 2>/dev/null || systemctl --quiet is-active bowout.service; }; then
		[ ! -e $wants ] || use_package
		echo package
		return
	fi
	current=false
	if is_ours && [ "$(cat $dir/stamp 2>/dev/null)" = "$2" ] && systemctl --quiet is-active bowout.service; then
		current=true
	elif going_down; then
		echo going-down
		return
	else
		is_ours || trap undo_failed_install EXIT
		rm -f $dir/stamp
		if [ -d $dir ]; then copy_binary; else make_dir; fi
	fi

	link_hooks "$3"
	if [ -e "$stage/token" ]; then put 600 "$stage/token" $run/token; else rm -f $run/token; fi
	if ! $current; then
		for file in environment chart.sh postremove.sh; do put 600 "$stage/$file" $dir/$file; done
		# A reload can take GPUs away from running containers, so it needs a reason.
		if [ "$(cat $unit 2>/dev/null)" != "$(cat "$stage/bowout.service")" ] || [ ! -e $wants ]; then
			rm -f $wants
			put 644 "$stage/bowout.service" $unit
			systemctl daemon-reload
			put 644 "$stage/wants.conf" $wants
		fi
		# A restart keeps the delay lock. A stop followed by a start would release it.
		systemctl restart bowout.service
		echo "$2" >$dir/stamp
	fi
	trap - EXIT
	echo chart
}

# as_agent runs a command on the kubelet's credentials, since the pod's token has gone with the pod.
as_agent() (
	set -a
	# shellcheck source=/dev/null
	. $dir/environment
	HOME=/root
	unset BOWOUT_API_SERVER BOWOUT_CHART
	exec timeout 30 $dir/bowout "$@"
)

remove_agent() {
	if systemctl --quiet is-enabled bowout.service &&
		{ ! is_ours || [ -e /usr/lib/systemd/system/bowout.service ] || [ -e /lib/systemd/system/bowout.service ]; }; then
		use_package
		return
	fi
	# The after hooks undo what the others did, and only the agent runs them.
	if [ -e $state/hooks.json ] && as_agent restore --wait=0; then
		timeout 120 sh -c "while [ -e $state/hooks.json ]; do sleep 1; done" || echo "the after hooks have not succeeded" >&2
	fi
	stop_agent
	if ! as_agent restore --uninstall && ! { sleep 10 && as_agent restore --uninstall; }; then
		echo "bowout's marks may still be on its Node. To take them off, run elsewhere:" >&2
		echo "  bowout restore NODE --uninstall --kubeconfig FILE" >&2
	fi
	postremove=$(cat $dir/postremove.sh)
	remove_files
	sh -c "$postremove" sh remove
}

give_way() {
	stop_agent
	# The pod would leave a unit that the file names time to restart.
	: >$run/agent.lock
	remove_files
	systemctl daemon-reload
}

# One at a time, since a new pod may come while the old one's agent is being removed.
exec 9<${unit%/*}
flock 9
case $1 in
install) install_agent "$2" "$3" "$4" ;;
remove) remove_agent ;;
give-way) give_way ;;
*) exit 2 ;;
esac
