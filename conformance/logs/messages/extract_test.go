package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExtract(t *testing.T) {
	const source = `
static int link_connect(struct link *l)
{
	/* WARN("in a comment"); */
	WARN("cannot reach %s (%d); "
	     "tried %s: %s", name(l, 1), l->port, "twice", strerror(errno));
	LOG(ERROR) << "no answer from " << l->peer << " yet";
	WARN("%s", text);
}

void link_send(void) { WARN("on the data path"); }
void Link::disconnect() { WARN("on the way down"); }
`
	p := program{printers: []printer{{`\bWARN\(`, "{file}:{function} {text}"}, {`\bLOG\(ERROR\)`, "E {text}"}}}
	var lines []string
	for _, m := range p.extract("src/link.cc", source, false) {
		lines = append(lines, m.line)
	}
	assert.Equal(t, []string{"link.cc:link_connect cannot reach mlx5_0 (3); tried twice: Input/output error", "E no answer from mlx5_0 yet"}, lines)
	assert.Len(t, p.extract("src/link.cc", source, true), 3)
}
