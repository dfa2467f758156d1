package ucxconf

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reachwire/reachwire/host"
)

func TestParse(t *testing.T) {
	type table = map[string]string
	assert.Equal(t, []host.ConfSection{
		{Settings: table{"UCX_A": "1", "UCX_B": "x:y;z", "UCX_C": "continued"}},
		{Settings: table{"UCX_D": "before the condition"}},
		{When: table{"CPU vendor": "AMD"}, Settings: table{"UCX_E": "2"}},
		{When: table{"CPU vendor": "AMD", "Product name": "XE*"}, Settings: table{"UCX_F": "3"}},
		{Settings: table{"UCX_G": "4 # not a comment"}},
	}, Parse("\ufeffUCX_A = 1 ; comment\r\n# UCX_Z=0\nUCX_B: x:y;z\nUCX_C=lost\n  continued\nnonsense\nPASSWORD=no\n"+
		"[one]\nUCX_D=before the condition\nCPU vendor=AMD\nUCX_E=2\n[one]\nProduct name=XE*\nUCX_F=3\n[two]\n  UCX_G=4 # not a comment"))
}
