package systemd

import "testing"

func TestNoArgumentCanAddALineOrASpecifierToAUnitFile(t *testing.T) {
	got := unitText([]unitSetting{
		setting("ExecStart", shell(`"$1"`, "a b\\\nUser=%u")),
		setting("Environment", []string{"A=1", "B=é"}),
		setting("TimeoutStartUSec", uint64(1500)),
		setting("DefaultDependencies", false),
	})
	const want = `[Unit]
DefaultDependencies=false
[Service]
ExecStart="/bin/sh" "-c" "\x22$$1\x22" "sh" "a b\x5c\x0aUser=%%u"
Environment="A=1" "B=\xc3\xa9"
TimeoutStartSec=1500us
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
