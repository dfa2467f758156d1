package paste

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// gpuMatrix gathers the output of nvidia-smi topo -m, whose legend comes last.
type gpuMatrix struct {
	columns []string
	// rows names the rows in order, which is that of the columns too.
	rows   []string
	cells  map[int][]string
	legend map[string]string
	gpus   map[int]*host.GPU
	// all says that some section listed every GPU.
	all bool
}

var proximities = map[string]host.Proximity{
	"PIX": host.OneBridge, "PXB": host.SomeBridges, "PHB": host.HostBridge, "NODE": host.SameNUMANode,
	"SYS": host.AcrossNUMA, "SOC": host.AcrossNUMA,
}

var matrixRow = rowShape{flags: []string{"CPU", "Affinity", "NUMA", "GPU", "ID", "N/A"}, keys: []string{"(UUID:"}, fits: func(word string) bool {
	_, isGPU := indexAfter(word, "GPU")
	_, isNIC := indexAfter(word, "NIC")
	_, isOldNIC := indexAfter(word, "mlx5_")
	return isMatrixCell(word) || isGPU || isNIC || isOldNIC || strings.Trim(word, "0123456789,-") == ""
}}

func gpuName(gpu *host.GPU) string { return "GPU " + strconv.Itoa(gpu.Index) }

func (p *parser) setGPUUUID(gpu *host.GPU, word string) {
	if id, ok := strings.CutPrefix(word, "GPU-"); ok && bootID().MatchString(id) {
		set(p, gpuName(gpu), "UUID", &gpu.UUID, word)
	}
}

func (p *parser) closeGPUs(s *section) {
	p.gpus.all = p.gpus.all || s.whole() && s.command.option("-i", "--id") == "" && (s.hasCommand() || s.tool == gpuTopology)
}

func isMatrixCell(word string) bool {
	_, nvlink := number(strings.TrimPrefix(word, "NV"), 8)
	return word == "X" || word == "C2C" || proximities[word] != "" || nvlink && strings.HasPrefix(word, "NV")
}

func indexAfter(word, prefix string) (int, bool) {
	digits, found := strings.CutPrefix(word, prefix)
	index, ok := number(digits, 10)
	return index, ok && found
}

func (m *gpuMatrix) gpu(index int) *host.GPU {
	if m.gpus[index] == nil {
		put(&m.gpus, index, &host.GPU{Index: index, Vendor: host.Known("nvidia")})
	}
	return m.gpus[index]
}

func (p *parser) readGPU(words []string) bool {
	m := &p.gpus
	index, isGPU := indexAfter(words[0], "GPU")
	_, isLegend := indexAfter(strings.TrimSuffix(words[0], ":"), "NIC")
	switch {
	case isLegend && len(words) == 2 && strings.HasSuffix(words[0], ":") && isName(words[1]):
		p.open(gpuTopology)
		p.hold(words[1], false, func(whole bool) {
			if whole {
				put(&m.legend, strings.TrimSuffix(words[0], ":"), words[1])
			}
		})
	case len(words) > 1 && isMatrixCell(words[1]) && (isGPU || p.in(gpuTopology) != nil && !isMatrixCell(words[0])):
		p.open(gpuTopology)
		m.rows = append(m.rows, words[0])
		if isGPU {
			m.gpu(index)
			put(&m.cells, index, words[1:])
		}
	case words[0] == "GPU0" && len(words) > 1 && (slices.Contains(words, "Affinity") || words[1] == "GPU1" || words[1] == "NIC0"):
		p.open(gpuTopology)
		m.columns, m.rows = words, nil
		if end := slices.Index(words, "CPU"); end > 0 {
			m.columns, m.all = words[:end], true
		}
	case words[0] == "GPU" && len(words) > 3 && slices.Contains(words, "(UUID:"):
		return p.readGPUName(words)
	case p.in(gpuTopology) != nil && (last(words) == "Legend:" || len(words) > 2 && words[1] == "="):
		p.open(gpuTopology)
	default:
		return false
	}
	return true
}

// readGPUName reads "GPU 0: NVIDIA H100 80GB HBM3 (UUID: ...)" of nvidia-smi -L.
func (p *parser) readGPUName(words []string) bool {
	index, ok := indexAfter(strings.TrimSuffix(words[1], ":"), "")
	if ok {
		p.open(gpuTopology)
		gpu := p.gpus.gpu(index)
		set(p, gpuName(gpu), "model", &gpu.Model, strings.Join(words[2:max(2, slices.Index(words, "(UUID:"))], " "))
		p.setGPUUUID(gpu, strings.TrimSuffix(after(words, "(UUID:"), ")"))
	}
	return ok
}

func (p *parser) finishGPUs() {
	m := &p.gpus
	for _, column := range m.columns {
		if index, ok := indexAfter(column, "GPU"); ok {
			m.gpu(index)
		}
	}
	columns := m.columns
	for _, index := range slices.Sorted(maps.Keys(m.gpus)) {
		gpu, cells := m.gpus[index], m.cells[index]
		width := len(cells)
		if end := slices.IndexFunc(cells, func(word string) bool { return !isMatrixCell(word) }); end >= 0 {
			width = end
		}
		if m.columns == nil && width == len(m.rows) {
			columns = m.rows
		}
		for i, column := range columns[:min(width, len(columns))] {
			if name := m.deviceOf(column); name != "" && proximities[cells[i]] != "" {
				put(&gpu.Proximity, name, proximities[cells[i]])
			}
		}
		gpu.NVLinks = nvlinksOf(columns, cells[:width])
		// The CPU affinity comes between the cells and the NUMA node.
		if width == len(columns) && width+1 < len(cells) {
			if node, ok := number(cells[width+1], 10); ok {
				gpu.PCI.NUMANode = host.Known(node)
			}
		}
		p.host.GPUs = append(p.host.GPUs, *gpu)
	}
	p.host.GPUsPartial = p.host.GPUs != nil && !m.all
}

// nvlinksOf counts the links to each GPU in a row of the matrix. It returns nil if the row is not whole.
func nvlinksOf(columns, cells []string) map[string]int {
	if len(columns) == 0 || len(cells) < len(columns) {
		return nil
	}
	links := map[string]int{}
	for i, column := range columns {
		peer, isGPU := strings.CutPrefix(column, "GPU")
		if n, ok := indexAfter(cells[i], "NV"); ok && isGPU {
			links[peer] = n
		}
	}
	return links
}

// deviceOf returns the RDMA device of a column. Older drivers name it there, newer ones in the legend.
func (m *gpuMatrix) deviceOf(column string) string {
	if strings.HasPrefix(column, "GPU") || strings.HasPrefix(column, "NIC") {
		return m.legend[column]
	}
	return column
}
