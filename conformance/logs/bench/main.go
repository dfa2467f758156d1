//go:build linux

// Command bench measures "reachwire explain" beside "grep -c UCX" on logs of 1 GB.
//
// Usage: bench REACHWIRE
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/reachwire/reachwire/conformance/internal/cost"
)

const (
	size         = 1_000_000_000
	ranks        = 8192
	runs         = 3
	memoryTarget = 100 // MiB
	ratioTarget  = 5
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: bench REACHWIRE")
	}
	for _, sort := range []struct {
		name  string
		every int
	}{{"few errors", 100_000}, {"an error in every tenth line", 10}, {"nothing but errors", 1}} {
		if err := compare(os.Args[1], sort.name, sort.every); err != nil {
			log.Fatal(err)
		}
	}
	cost.Exit(nil)
}

func compare(binary, name string, every int) error {
	file, err := os.CreateTemp("", "explain-bench")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file, every), file.Close()); err != nil {
		return err
	}
	var ours, grep cost.Cost
	for range runs {
		if err := errors.Join(ours.Measure("unreachable", binary, "explain", file.Name()), grep.Measure("", "grep", "-c", "UCX", file.Name())); err != nil {
			return err
		}
	}
	ratio := ours.Elapsed / grep.Elapsed
	fmt.Printf("explain, 1 GB with %s: %.2f s, grep -c UCX %.2f s, ratio %.1f, target at most %d: %s (CPU time %.2f s and %.2f s, ratio %.1f)\n",
		name, ours.Elapsed, grep.Elapsed, ratio, ratioTarget, cost.Verdict(ratio <= ratioTarget), ours.CPU, grep.CPU, ours.CPU/grep.CPU)
	fmt.Printf("explain, 1 GB with %s: peak %d MiB, target under %d: %s\n", name, ours.Mebibytes, memoryTarget, cost.Verdict(ours.Mebibytes < memoryTarget))
	return nil
}

// write writes the output of a job of 1,024 hosts, in which one line in every so many is an error.
func write(file io.Writer, every int) error {
	w := bufio.NewWriterSize(file, 1<<20)
	for line, written := 0, 0; written < size; line++ {
		rank, peer := line*2654435761%ranks, line*40503/7%ranks
		host := fmt.Sprintf("gpu%04d", rank/8)
		text := chatter(line, host, rank)
		if line%every == 0 {
			text = failure(line/every, host, rank, peer)
		}
		n, err := fmt.Fprintf(w, "%4d: %s\n", rank, text)
		if err != nil {
			return err
		}
		written += n
	}
	return w.Flush()
}

func header(host string, rank int, file, level string) string {
	return fmt.Sprintf("[1731580044.%06d] [%s:%d:0] %18s UCX  %-5s ", rank*97, host, 60000+rank, file, level)
}

func chatter(line int, host string, rank int) string {
	switch {
	case line%1000 == 1:
		return header(host, rank, "ucp_worker.c:1912", "INFO") + "ucp_context_0 inter-node cfg#1 tag(rc_mlx5/mlx5_0:1)"
	case line%4 == 0:
		return fmt.Sprintf("%s:%d:%d [%d] NCCL INFO AllReduce: opCount %x sendbuff 0x7f20fe0f1680 count 4194304 datatype 7 op 0", host, 60000+rank, 61000+rank, rank%8, line)
	}
	return fmt.Sprintf("[2026-03-05 10:01:02] iteration %8d | consumed samples: %d | elapsed time per iteration (ms): 812.4 | lm loss: 2.%06d", line/ranks, line, line%999983)
}

func failure(number int, host string, rank, peer int) string {
	ip := fmt.Sprintf("10.%d.%d.%d", peer%8, peer/8/250, peer/8%250+1)
	switch number % 4 {
	case 0:
		return header(host, rank, "ib_device.c:1171", "ERROR") + fmt.Sprintf("ibv_create_ah(dlid=49152 sl=0 port=1 src_path_bits=0 dgid=::ffff:%s "+
			"flow_label=0xffffffff sgid_index=3 traffic_class=106) for UD mlx5 connect on mlx5_%d failed: Connection timed out", ip, rank%8)
	case 1:
		const shared = "/memory - different host id local 3184470926153307741 vs 7720518843092216055, "
		list := fmt.Sprintf("self/memory - iface mismatch, sysv%sposix%src_mlx5/mlx5_%d:1 - no route to %s:0 from rail0 (idx 4), lo (idx 1), or local route, "+
			"ud_mlx5/mlx5_0:1 - no route to", shared, shared, rank%8, ip)
		return header(host, rank, "select.c:721", "ERROR") + "  no active messages transport to <no debug data>: " + list[:300]
	case 2:
		head := header(host, rank, "ib_mlx5_log.c:179", "DIAG")
		return fmt.Sprintf("%sTransport retry count exceeded on mlx5_%d:1/RoCE (synd 0x15 vend 0x81 hw_synd 0/0)\n%4d: %sRC QP 0x%x wqe[%d]: SEND --e "+
			"[inl len 26] [rqpn 0x%x dlid=0 sl=0 port=1 src_path_bits=0 dgid=::ffff:%s sgid_index=3 traffic_class=106]", head, rank%8, rank, head, number&0xffffff, number%3*700, peer, ip)
	}
	return fmt.Sprintf("[%s:%05d] pml_ucx.c:424  Error: ucp_ep_create(proc=%d) failed: Destination is unreachable", host, 60000+rank, peer)
}
