// Package shop has flaky, broken and stable specs with awkward names.
package shop

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo"
)

func TestShop(t *testing.T) {
	RunSpecs(t, "Shop Suite")
}

var _ = Describe("Cart", func() {
	It("adds", func() {})

	It("adds tax", func() { Fail("tax is 19, not 20") })

	Context("when [offline]", func() {
		It("syncs (a+b)", func() {
			if os.Mkdir(filepath.Join(os.Getenv("STATE"), "flaky"), 0o755) == nil {
				panic("connection refused")
			}
		})
	})

	PIt("ships", func() {})
})
