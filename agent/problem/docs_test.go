package problem

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bowout/test/golden"
)

// declaredCodes reads the value of every constant of type Code from the package's source. Each must
// have a comment, since the reference sends its reader there for the meaning.
func declaredCodes(t *testing.T) (codes []string) {
	t.Helper()
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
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
			if spec.Comment == nil {
				t.Errorf("%s: say what %s means, at the end of its line", path, spec.Names[0])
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

func TestTheReferenceListsEachCodeOnce(t *testing.T) {
	codes := declaredCodes(t)
	slices.Sort(codes)
	var list strings.Builder
	for i, code := range codes {
		if slices.Contains(codes[:i], code) {
			t.Errorf("two constants have the code %s", code)
		}
		list.WriteString("`" + code + "`\n")
	}
	golden.InPage(t, "../../docs/reference/formats.md", "codes", list.String())
}
