package address

import "math"

// An fp8Range is the powers of two between which v2 packs a quantity into one
// byte: four bits of mantissa above four of exponent.
type fp8Range struct{ low, high int }

var (
	overheadRange  = fp8Range{0, 12}  // ns
	latencyRange   = fp8Range{4, 17}  // ns
	bandwidthRange = fp8Range{29, 42} // bytes per second
)

const (
	// Truncation exposes the last bit, so seconds are multiplied and
	// nanoseconds divided by this, exactly as in UCX.
	nanosPerSecond = 1e9

	exponentBias  = 1023
	exponentShift = 52
	mantissaShift = 48
	notFinite     = 0x7ff
	fp8NotFinite  = 15
)

func (r fp8Range) pack(value float64) byte {
	bits := math.Float64bits(value)
	exponent := int(bits >> exponentShift & notFinite)
	mantissa := byte(bits>>mantissaShift) << 4
	switch log2 := exponent - exponentBias; {
	case exponent == notFinite:
		return mantissa | fp8NotFinite
	case value == 0:
		return 0
	case log2 >= r.high:
		return byte(r.high - r.low)
	case log2 < r.low:
		return 1
	default:
		return mantissa | byte(log2+1-r.low)
	}
}

func (r fp8Range) unpack(packed byte) float64 {
	exponent := int(packed & 15)
	switch exponent {
	case 0:
	case fp8NotFinite:
		exponent = notFinite
	default:
		exponent += exponentBias - 1 + r.low
	}
	return math.Float64frombits(uint64(exponent)<<exponentShift | uint64(packed>>4)<<mantissaShift)
}

// packTime keeps a time that was unpacked: multiplied again, it may fall just short and lose a step.
func (r fp8Range) packTime(seconds float64) byte {
	nanos := seconds * nanosPerSecond
	if above := r.pack(math.Nextafter(nanos, math.Inf(1))); r.unpack(above)/nanosPerSecond == seconds {
		return above
	}
	return r.pack(nanos)
}

// RoundLatency returns a latency in seconds as it would come out of UCX's v2 address.
func RoundLatency(seconds float64) float64 {
	return latencyRange.unpack(latencyRange.pack(seconds*nanosPerSecond)) / nanosPerSecond
}

// RoundBandwidth returns a bandwidth as it would come out of a v2 address.
func RoundBandwidth(bytesPerSecond float64) float64 {
	return bandwidthRange.unpack(bandwidthRange.pack(bytesPerSecond))
}
