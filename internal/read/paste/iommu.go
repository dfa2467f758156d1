package paste

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/lazy"
)

// iommuFacts gathers what the kernel's options and messages say.
type iommuFacts struct {
	off, on bool
	// asked is the mode in the options, and chosen the default mode that the kernel reports, even with no IOMMU.
	asked, chosen host.IOMMUMode
}

var (
	iommuGroup       = lazy.Regexp(`^/sys/kernel/iommu_groups/\d+/type:(\S+)$`)
	kernelOptionsRow = rowShape{
		flags: []string{"ro", "rw", "quiet", "splash", "rhgb", "nomodeset"},
		fits:  func(word string) bool { return strings.Contains(word, "=") },
	}
)

// readIOMMU reads /proc/cmdline, dmesg's lines about the IOMMU, and the types of its groups.
func (p *parser) readIOMMU(words []string) bool {
	facts := &p.iommu
	if slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "BOOT_IMAGE=") || strings.HasPrefix(word, "root=")
	}) &&
		!strings.Contains(words[0], "GRUB_") && words[0] != "linux" {
		p.open(iommu)
		facts.readOptions(words)
		return true
	}
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "iommu") || strings.Contains(word, "IOMMU") }) {
		return false
	}
	text := strings.Join(words, " ")
	switch group := iommuGroup().FindStringSubmatch(text); {
	case group != nil && strings.HasPrefix(group[1], "DMA"):
		facts.on, facts.chosen = true, host.IOMMUTranslated
	case group != nil && group[1] == "identity":
		facts.on, facts.chosen = true, cmp.Or(facts.chosen, host.IOMMUPassthrough)
	case strings.Contains(text, "Default domain type: Passthrough"):
		facts.chosen = host.IOMMUPassthrough
	case strings.Contains(text, "Default domain type: Translated"):
		facts.chosen = host.IOMMUTranslated
	case strings.Contains(text, "DMAR: IOMMU enabled"), strings.Contains(text, "Adding to iommu group"):
		facts.on = true
	case strings.Contains(text, "DMAR: IOMMU disabled"):
		facts.off = true
	default:
		return false
	}
	p.open(iommu)
	return true
}

func (f *iommuFacts) readOptions(words []string) {
	for _, word := range words {
		name, list, _ := strings.Cut(word, "=")
		for value := range strings.SplitSeq(list, ",") {
			switch name + "=" + value {
			case "iommu=off", "intel_iommu=off", "amd_iommu=off":
				f.off = true
			case "intel_iommu=on":
				f.on = true
			case "iommu=pt", "iommu.passthrough=1":
				f.asked = host.IOMMUPassthrough
			case "iommu=nopt", "iommu.passthrough=0":
				f.asked = host.IOMMUTranslated
			}
		}
	}
}

// finishIOMMU leaves the mode unknown where it depends on how the kernel was built.
func (p *parser) finishIOMMU() {
	f := p.iommu
	switch mode := cmp.Or(f.chosen, f.asked); {
	case f.off && !f.on:
		p.host.IOMMU = host.Known(host.IOMMUOff)
	case mode == host.IOMMUPassthrough, mode == host.IOMMUTranslated && f.on:
		p.host.IOMMU = host.Known(mode)
	}
}
