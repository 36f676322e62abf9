#!/bin/sh
# Lays out bowout's files under ROOT. Every package is made from this layout.
# BUILD holds bowout, the same for this machine as "native", and the man tool.
set -eu

build=${1:?usage: install.sh BUILD [ROOT]}
usr=${2-}/usr
packaging=$(dirname "$0")/..
umask 022

"$build/man" "$build/native" >"$build/bowout.1"
gzip -9n "$build/bowout.1"
for shell in bash zsh fish; do
	"$build/native" completion $shell >"$build/$shell"
done

install -D -m 755 "$build/bowout" "$usr/bin/bowout"
ln -sf bowout "$usr/bin/kubectl-bowout"
ln -sf bowout "$usr/bin/kubectl_complete-bowout"
install -D -m 644 "$packaging/systemd/bowout.service" "$usr/lib/systemd/system/bowout.service"
install -D -m 644 "$packaging/systemd/80-bowout.preset" "$usr/lib/systemd/system-preset/80-bowout.preset"
while read -r unit; do
	install -D -m 644 "$packaging/systemd/pod-unit.conf" "$usr/lib/systemd/system/$unit.d/bowout.conf"
done <"$packaging/systemd/pod-units"
install -D -m 644 "$packaging/config.example.yaml" "$usr/share/bowout/config.example.yaml"
install -m 644 "$packaging/kubernetes/seal-policy.yaml" "$packaging/kubernetes/unit-rbac.yaml" "$usr/share/bowout"
install -D -m 644 -t "$usr/share/doc/bowout/hooks" "$packaging"/hooks/*
install -D -m 644 "$build/bowout.1.gz" "$usr/share/man/man1/bowout.1.gz"
install -D -m 644 "$build/bash" "$usr/share/bash-completion/completions/bowout"
install -D -m 644 "$build/fish" "$usr/share/fish/vendor_completions.d/bowout.fish"
# Debian's zsh looks in the first of these, and every other in the second.
install -D -m 644 "$build/zsh" "$usr/share/zsh/vendor-completions/_bowout"
install -D -m 644 "$build/zsh" "$usr/share/zsh/site-functions/_bowout"
