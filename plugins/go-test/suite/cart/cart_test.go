// Package cart has flaky, broken and stable tests with awkward names.
package cart

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// firstTime reports whether this is the first call with this name since $STATE was emptied.
func firstTime(name string) bool {
	return os.Mkdir(filepath.Join(os.Getenv("STATE"), name), 0o755) == nil
}

func TestAdd(t *testing.T) {
	fmt.Print("no line end")
}

func TestAddTax(t *testing.T) {
	t.Log("a log can quote a result:\n--- FAIL: TestQuoted (0.00s)")
	t.Errorf("tax = %d, want %d", 19, 20)
}

func TestFlaky(t *testing.T) {
	t.Parallel()
	if firstTime("flaky") {
		t.Fatal("connection refused")
	}
}

func TestPrices(t *testing.T) {
	for _, name := range []string{"a+b (it's [1])", "a+b (it's [1]) too", "x|y/z"} {
		t.Run(name, func(t *testing.T) {
			if name == "a+b (it's [1])" && firstTime("subtest") {
				t.Error("price not ready")
			}
		})
	}
}

func TestParent(t *testing.T) {
	t.Run("child", func(t *testing.T) {})
	if firstTime("parent") {
		t.Error("cleanup failed")
	}
}

func TestSkipped(t *testing.T) {
	t.Skip("needs a database")
}
