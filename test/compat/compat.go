// Package compat holds samples of what earlier releases stored, and checks that they open whole.
// A package whose format is private to it checks its own sample, with the functions here.
package compat

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"
)

// samples were written by the code of the commit that names their folder. Never edit them.
//
//go:embed testdata
var samples embed.FS

// Sample returns a file under testdata.
func Sample(t *testing.T, path string) []byte {
	t.Helper()
	data, err := samples.ReadFile("testdata/" + path)
	must(t, err)
	return data
}

// Dir returns a copy of a folder under testdata.
func Dir(t *testing.T, path string) string {
	t.Helper()
	folder, err := fs.Sub(samples, "testdata/"+path)
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, folder))
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantWhole fails unless opened, encoded again, has every value of the stored JSON. It may have more.
func WantWhole[T any](t *testing.T, name string, stored []byte, opened T) {
	t.Helper()
	again, err := json.Marshal(opened)
	must(t, err)
	var before, after any
	must(t, json.Unmarshal(stored, &before))
	must(t, json.Unmarshal(again, &after))
	kept := leaves("", after)
	for _, leaf := range leaves("", before) {
		if !slices.Contains(kept, leaf) {
			t.Errorf("%s lost %s", name, leaf)
		}
	}
}

// leaves flattens decoded JSON into lines such as `.causes[0].kind = "shutdown"`.
func leaves(path string, value any) []string {
	var found []string
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			found = append(found, leaves(path+"."+key, field)...)
		}
	case []any:
		for i, item := range value {
			found = append(found, leaves(fmt.Sprintf("%s[%d]", path, i), item)...)
		}
	default:
		found = append(found, fmt.Sprintf("%s = %#v", path, value))
	}
	return found
}
