package hook

import (
	"os"
	"strings"
	"testing"

	"bowout/agent/engine/pass"
)

func TestWhatAnyoneButRootCanChangeIsRefused(t *testing.T) {
	const hook = "/etc/hooks.d/before/10-x"
	chmod := func(path string, mode os.FileMode) func(*rig) {
		return func(r *rig) { r.must(os.Chmod(r.path(path), mode)) }
	}
	link := func(to string, then func(*rig)) func(*rig) {
		return func(r *rig) {
			r.write("/opt/tools/x", "echo ran >ran")
			r.must(os.Remove(r.path(hook)))
			r.must(os.Symlink(to, r.path(hook)))
			then(r)
		}
	}
	for name, c := range map[string]struct {
		change  func(*rig)
		refusal string
	}{
		"the group may write it":      {chmod(hook, 0o775), "chmod go-w " + hook},
		"anyone may write it":         {chmod(hook, 0o757), "mode is 0757"},
		"its directory":               {chmod("/etc/hooks.d/before", 0o777), "write to /etc/hooks.d/before,"},
		"a directory further up":      {chmod("/etc", 0o775), "write to /etc,"},
		"a sticky directory":          {chmod("/etc", 0o777|os.ModeSticky), "keep hooks out of that directory"},
		"another owner":               {func(r *rig) { r.Dir.owner++ }, "not to root"},
		"a link's target":             {link("/opt/tools/x", chmod("/opt/tools/x", 0o777)), "write to /opt/tools/x,"},
		"a relative link's directory": {link("../../../opt/tools/x", chmod("/opt/tools", 0o777)), "write to /opt/tools,"},
		"a link that leads nowhere":   {link("/opt/gone", func(*rig) {}), "a link leads to /opt/gone, which does not exist"},
		"a link that leads to itself": {link("10-x", func(*rig) {}), "too many levels"},
		"the directory of a link on the way": {link("/srv/hop", func(r *rig) {
			r.write("/srv/other", "")
			r.must(os.Symlink("/opt/tools/x", r.path("/srv/hop")))
			chmod("/srv", 0o777)(r)
		}), "write to /srv,"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(hook, "echo ran >ran")
			want(t, "the hooks", r.results(pass.ListHooks{}), "10-x=")
			c.change(r)
			got := r.finish("before/10-x")
			want(t, "the result", got.Result, pass.HookRefused)
			wantPart(t, "the detail", got.Detail, c.refusal)
			want(t, "what it wrote", r.read("ran"), "")
		})
	}
}

func TestAnAbsoluteLinkIsFollowedUnderTheHostsRoot(t *testing.T) {
	r := newRig(t)
	r.write("/opt/hooks/before/10-x", "")
	r.write("/etc/other", "")
	r.must(os.Symlink("/opt/hooks", r.path("/etc/hooks.d")))
	files := r.Dir.Files(pass.PointBefore)
	if len(files) != 1 || files[0] != (File{Point: pass.PointBefore, Name: "10-x"}) {
		t.Errorf("the files are %+v", files)
	}
}

func TestWhatIsNoHookIsNamedOnceAndNotListed(t *testing.T) {
	r := newRig(t)
	others := []string{".hidden", "#10-a#", "10-a~", "10-a.bak", "10-a.dpkg-old", "10-a.rpmnew", "10-a.ucf-dist", "10-a.disabled", "dir/10-a", "red\x1b[31m"}
	for _, name := range append([]string{"9-c", "20-b.sh", "10-a"}, others...) {
		r.hook("before/"+name, "")
	}
	r.must(os.Chmod(r.hook("before/README", ""), 0o666))
	r.must(os.Symlink(os.DevNull, r.path("/etc/hooks.d/before/masked")))
	r.hook("pre/10-a", "")

	for range 2 {
		want(t, "the hooks", r.results(pass.ListHooks{}), "10-a= 20-b.sh= 9-c=")
	}
	want(t, "the number of files named", r.logged("is not run"), len(others)+2)
	want(t, "the number of escapes logged", r.logged("\x1b"), 0)
	want(t, "the strays", strings.Join(r.Dir.Strays(), " "), "pre")
}

func TestAPointThatIsNoDirectoryFails(t *testing.T) {
	r := newRig(t)
	want(t, "the refusal with no directory", r.Check(t.Context(), "", pass.RunCheckHooks{}).Refusal, "")
	r.hook("before/10-x", "")
	r.must(os.Symlink("/mnt/hooks", r.path("/etc/hooks.d/check")))
	wantPart(t, "the refusal", r.Check(t.Context(), "", pass.RunCheckHooks{}).Refusal, "a link leads to /mnt,")
	r.must(os.Remove(r.path("/etc/hooks.d/check")))
	r.hook("check", "")
	wantPart(t, "the refusal", r.Check(t.Context(), "", pass.RunCheckHooks{}).Refusal, "the check hooks: refused: ")
}
