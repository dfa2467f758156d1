package paste

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/lazy"
)

// gpuQueryState is the place in the output of nvidia-smi -q, which has a block for each GPU and does not number them.
type gpuQueryState struct {
	gpu *host.GPU
	// fields holds those read for this GPU. One that comes again is the next GPU's.
	fields map[string]string
	blocks int
	// lost says that a gap may have hidden a GPU, so that the numbers of the rest are not known.
	lost bool
}

var (
	gpuHeading  = lazy.Regexp(`^[0-9A-F]{4}([0-9A-F]{4}:[0-9A-F]{2}:[0-9A-F]{2}\.[0-7])$`)
	gpuQueryRow = rowShape{keys: []string{":"}}
	// gpuFields holds the fields that we use. Each GPU has each of them once.
	gpuFields = []string{"Product Name", "GPU UUID", "CliqueId", "ClusterUUID"}
)

func queriesGPUs(c *invocation) bool {
	return slices.Contains(c.args, "-q") || slices.Contains(c.args, "--query")
}

func (p *parser) readGPUQuery(words []string) bool {
	expected := p.in(gpuQuery) != nil || p.waiting(gpuQuery) != nil && p.silent != nil
	colon := slices.Index(words, ":")
	field := strings.Join(words[:max(colon, 0)], " ")
	switch {
	case len(words) == 2 && words[0] == "GPU" && gpuHeading().MatchString(words[1]):
		if gpu := p.nextGPU(p.openGPUQuery()); gpu != nil {
			set(p, gpuName(gpu), "PCI address", &gpu.PCI.Address, strings.ToLower(gpuHeading().FindStringSubmatch(words[1])[1]))
		}
	case slices.Contains(gpuFields, field) && colon+1 < len(words) && (expected || field != "Product Name"):
		p.readGPUField(p.openGPUQuery(), field, words[colon+1:])
	case len(words) == 1 && words[0] == "Fabric", len(words) == 2 && strings.HasPrefix(words[0], "=") && strings.HasSuffix(words[0], "NVSMI"):
		p.openGPUQuery()
	case expected && (colon > 0 || p.in(gpuQuery) != nil && isGPUQueryTitle(words)):
		p.openGPUQuery()
	default:
		return false
	}
	return true
}

// isGPUQueryTitle takes a heading such as "FB Memory Usage".
func isGPUQueryTitle(words []string) bool {
	const mostWords = 6
	return len(words) <= mostWords && !slices.ContainsFunc(words, func(word string) bool { return word[0] < 'A' || word[0] > 'Z' || !isName(word) })
}

func (p *parser) openGPUQuery() *section {
	if s := p.in(gpuQuery); s != nil && s.afterGap && !s.command.filtered() {
		s.gpuQuery.lost = true
	}
	return p.open(gpuQuery)
}

func (p *parser) nextGPU(s *section) *host.GPU {
	const mostGPUs = 1024
	q := &s.gpuQuery
	index := q.blocks
	if asked := s.command.option("-i", "--id"); asked != "" {
		var ok bool
		ids := strings.Split(asked, ",")
		index, ok = number(ids[min(index, len(ids)-1)], 10)
		q.lost = q.lost || !ok
	}
	q.gpu, q.fields, q.blocks = nil, map[string]string{}, q.blocks+1
	if (!q.lost || q.blocks == 1) && index < mostGPUs {
		q.gpu = p.gpus.gpu(index)
	}
	return q.gpu
}

func (p *parser) readGPUField(s *section, field string, value []string) {
	q := &s.gpuQuery
	if _, again := q.fields[field]; again || q.blocks == 0 {
		p.nextGPU(s)
	}
	gpu, fields, text := q.gpu, q.fields, strings.Join(value, " ")
	fields[field] = ""
	if gpu == nil {
		return
	}
	p.hold(last(value), field == "Product Name" || field == "CliqueId" && fields["ClusterUUID"] == "", func(whole bool) {
		if !whole {
			return
		}
		fields[field] = text
		cluster := strings.ToLower(fields["ClusterUUID"])
		_, hasClique := number(fields["CliqueId"], 32)
		switch name := gpuName(gpu); {
		case field == "Product Name":
			set(p, name, "model", &gpu.Model, text)
		case field == "GPU UUID":
			p.setGPUUUID(gpu, text)
		case cluster == "n/a", bootID().MatchString(cluster) && strings.Trim(cluster, "0-") == "":
			setFact(p, name, "NVLink domain", &gpu.NVLinkDomain, host.Absent[string]())
		case bootID().MatchString(cluster) && hasClique:
			set(p, name, "NVLink domain", &gpu.NVLinkDomain, cluster+"."+fields["CliqueId"])
		}
	})
}
