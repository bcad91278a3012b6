// Package crash panics in a subtest, so that its last test never runs.
package crash

import "testing"

func TestIndex(t *testing.T) {
	t.Run("first", func(t *testing.T) {})
	t.Run("empty", func(t *testing.T) { _ = []int{}[len(t.Name())] })
}

func TestNeverRuns(t *testing.T) {}
