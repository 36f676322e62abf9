package systemd

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMountInfoIsReadWithItsEscapesAndOptionalFields(t *testing.T) {
	got := parseMountInfo(`36 35 98:0 /a\040b /mnt/c\134040 rw shared:1 master:2 - ext4 /dev/sda rw
37 35 0:52 / /mnt/nfs rw - nfs4 server:/export rw
cut short
`)
	want := []Mount{{Path: `/mnt/c\040`, Type: "ext4", Device: "98:0", Root: "/a b"}, {Path: "/mnt/nfs", Type: "nfs4", Device: "0:52", Root: "/"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
