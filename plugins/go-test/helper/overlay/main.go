// Runs a `go test` command with a call to package flakehostpause before each statement of the module. The calls are
// made in copies, which an overlay puts in place of the files, and every line keeps its number.
//
// The copies are the same whatever the pauses, so Go compiles them only once.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sort"
	"strings"
)

const hook = "flakehostpause"

// instrument returns a file's text with the calls, or "" for a file that is to be left alone.
func instrument(path, name, module string) string {
	source, err := os.ReadFile(path)
	files := token.NewFileSet()
	file, syntaxErr := parser.ParseFile(files, path, source, 0)
	if err != nil || syntaxErr != nil {
		return ""
	}
	for _, imported := range file.Imports {
		if imported.Path.Value == `"C"` {
			return ""
		}
	}
	var starts []token.Position
	ast.Inspect(file, func(node ast.Node) bool {
		var statements []ast.Stmt
		switch node := node.(type) {
		case *ast.BlockStmt:
			statements = node.List
		case *ast.CaseClause:
			statements = node.Body
		case *ast.CommClause:
			statements = node.Body
		}
		for _, statement := range statements {
			switch statement.(type) {
			case *ast.CaseClause, *ast.CommClause, *ast.EmptyStmt:
			default:
				starts = append(starts, files.PositionFor(statement.Pos(), false))
			}
		}
		return true
	})
	if len(starts) == 0 {
		return ""
	}
	sort.Slice(starts, func(a, b int) bool { return starts[a].Offset < starts[b].Offset })
	var text strings.Builder
	done := files.PositionFor(file.Name.End(), false).Offset
	fmt.Fprintf(&text, "%s; import %q", source[:done], module+"/"+hook)
	for _, start := range starts {
		fmt.Fprintf(&text, "%s%s.At(%q, %d); ", source[done:start.Offset], hook, name, start.Line)
		done = start.Offset
	}
	text.Write(source[done:])
	return text.String()
}

// mainModule returns the path and the folder of the module that holds the folder dir.
func mainModule(dir string) (string, string, error) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
		for _, line := range strings.Split(string(text), "\n") {
			if words := strings.Fields(line); len(words) > 1 && words[0] == "module" {
				return strings.Trim(words[1], `"`), dir, nil
			}
		}
	}
	return "", "", errors.New("pauses need a go.mod in this folder or above it")
}

// writeOverlay writes the copies and their list to the folder out, and returns the path of the list.
func writeOverlay(helpers, out string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	module, root, err := mainModule(here)
	if err != nil {
		return "", err
	}
	replace := map[string]string{filepath.Join(root, hook, "pause.go"): filepath.Join(helpers, "pause.go.txt")}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, unreadable error) error {
		if unreadable != nil || path == root {
			return nil
		}
		if name := entry.Name(); entry.IsDir() {
			_, noModule := os.Stat(filepath.Join(path, "go.mod"))
			if noModule == nil || name == "vendor" || name == "testdata" || name[0] == '.' || name[0] == '_' {
				return filepath.SkipDir
			}
			return nil
		}
		name, err := filepath.Rel(here, path)
		if err != nil || !strings.HasSuffix(path, ".go") {
			return nil
		}
		text := instrument(path, filepath.ToSlash(name), module)
		if text == "" {
			return nil
		}
		replace[path] = filepath.Join(out, fmt.Sprintf("%d.go", len(replace)))
		return os.WriteFile(replace[path], []byte(text), 0o600)
	})
	if err != nil {
		return "", err
	}
	list, _ := json.Marshal(map[string]interface{}{"Replace": replace})
	overlay := filepath.Join(out, "overlay.json")
	return overlay, os.WriteFile(overlay, list, 0o600)
}

func run(helpers string, words []string) error {
	out, err := os.MkdirTemp(helpers, "_copies")
	if err != nil {
		return err
	}
	defer os.RemoveAll(out)
	overlay, err := writeOverlay(helpers, out)
	if err != nil {
		return err
	}
	// vet cannot enter the hook's folder, which exists only in the overlay.
	command := exec.Command(words[0], append([]string{words[1], "-overlay=" + overlay, "-vet=off"}, words[2:]...)...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Env = append(os.Environ(), "FLAKEHOST_PAUSES="+helpers)
	return command.Run()
}

// The arguments are the folder of helper files, and the command from `go test` on.
func main() {
	err := run(os.Args[1], os.Args[2:])
	var failed *exec.ExitError
	if errors.As(err, &failed) {
		os.Exit(failed.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "flakehost:", err)
		os.Exit(2)
	}
}
