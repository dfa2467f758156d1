package address

import "fmt"

// A Checksum stands for a transport's name in an address.
type Checksum uint16

// ChecksumOf returns the checksum of a transport's name: CRC-16/X-25.
func ChecksumOf(transport string) Checksum {
	const reflectedPolynomial = 0x8408
	crc := uint16(0xffff)
	for _, b := range []byte(transport) {
		crc ^= uint16(b)
		for range 8 {
			crc = crc>>1 ^ (crc&1)*reflectedPolynomial
		}
	}
	return Checksum(^crc)
}

var transportNames = func() map[Checksum]string {
	names := map[Checksum]string{}
	for _, name := range []string{
		"self", "tcp", "sysv", "posix", "xpmem", "cma", "knem",
		"rc_verbs", "ud_verbs", "rc_mlx5", "ud_mlx5", "dc_mlx5", "gga_mlx5", "rc_gda", "srd",
		"cuda_copy", "cuda_ipc", "gdr_copy", "rocm_copy", "rocm_ipc", "rocm_gdr",
		"ze_copy", "ze_ipc", "gaudi_gdr", "ugni_smsg", "ugni_udt", "ugni_rdma",
	} {
		names[ChecksumOf(name)] = name
	}
	return names
}()

// String returns the name of the UCX transport that has this checksum, or else
// unknown(0xABCD).
func (c Checksum) String() string {
	if name, ok := transportNames[c]; ok {
		return name
	}
	return fmt.Sprintf("unknown(0x%04x)", uint16(c))
}
