// Package hang outlasts its timeout while another test waits its turn.
package hang

import (
	"testing"
	"time"
)

func TestWaiting(t *testing.T) { t.Parallel() }

func TestSlow(t *testing.T) {
	t.Run("quick", func(t *testing.T) {})
	t.Run("stuck", func(t *testing.T) { time.Sleep(time.Hour) })
}
