package problem

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// declaredCodes reads the value of every constant of type Code from the package's source.
func declaredCodes(t *testing.T) (codes []string) {
	t.Helper()
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			if name, ok := spec.Type.(*ast.Ident); !ok || name.Name != "Code" {
				continue
			}
			for _, value := range spec.Values {
				literal, ok := value.(*ast.BasicLit)
				if !ok {
					t.Fatalf("%s: write %s as a string literal", path, spec.Names[0])
				}
				code, _ := strconv.Unquote(literal.Value)
				codes = append(codes, code)
			}
		}
	}
	return codes
}

func TestTheReferenceListsEachCodeOnceAndNoOther(t *testing.T) {
	reference, err := os.ReadFile("../../docs/reference/formats.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(reference), "\n## Problem codes\n")
	_, table, _ := strings.Cut(section, "| Code | Meaning |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	listed := map[string]int{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\| \\S").FindAllStringSubmatch(table, -1) {
		listed[row[1]]++
	}
	codes := declaredCodes(t)
	if len(codes) == 0 {
		t.Fatal("found no codes")
	}
	for i, code := range codes {
		if slices.Contains(codes[:i], code) {
			t.Errorf("two constants have the code %s", code)
		}
		if listed[code] != 1 {
			t.Errorf("docs/reference/formats.md has %d rows for %s under Problem codes, want 1", listed[code], code)
		}
	}
	for code := range listed {
		if !slices.Contains(codes, code) {
			t.Errorf("docs/reference/formats.md lists %s, which is not a code", code)
		}
	}
}
