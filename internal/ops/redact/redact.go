// Package redact replaces what identifies a host, for public bug reports.
//
// Under one key, equal values stay equal and addresses keep the length of their
// common prefix, on every host. So hosts that are redacted apart can still be
// checked against each other, with the same verdicts.
package redact

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// A Redactor redacts under one key. It is safe for concurrent use.
type Redactor struct {
	cipher cipher.Block
	secret []byte
}

// New returns the Redactor of a key. Whoever has the key can recover addresses
// and test guesses at names.
func New(key string) (*Redactor, error) {
	// A redacted snapshot lets a guess at the key be tested, so each guess is made slow.
	const rounds, keyBytes = 100_000, 16
	secret, err := pbkdf2.Key(sha256.New, key, []byte("reachwire redaction 1"), rounds, 2*keyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(secret[:keyBytes])
	return &Redactor{block, secret[keyBytes:]}, err
}

// Host returns a redacted copy of h.
func (r *Redactor) Host(h *host.Host) *host.Host {
	h = h.Clone()
	h.Redaction = r.digest("key", h.Redaction, 4)
	replace(&h.Name, r.hostname)
	replace(&h.BootID, r.uuid)
	replace(&h.MachineID, func(id string) string { return r.digest("machine", id, 16) })
	replace(&h.Pod, func(pod host.Pod) host.Pod {
		return host.Pod{Name: r.hostname(pod.Name), Namespace: r.label("ns", pod.Namespace), Node: r.hostname(pod.Node)}
	})
	// A pasted sysctl -a has names and keys among its settings. Those that matter are small numbers.
	maps.DeleteFunc(h.Sysctls, func(_, value string) bool { _, err := strconv.ParseInt(value, 10, 32); return err != nil })
	r.settings(h)
	r.walk(reflect.ValueOf(h).Elem())
	return h
}

func replace[T comparable](fact *host.Fact[T], with func(T) T) {
	if value, ok := fact.Get(); ok {
		*fact = host.Known(with(value))
	}
}

// walk goes by type, so that a GUID or an address is found wherever it is.
func (r *Redactor) walk(v reflect.Value) {
	if r.replaceValue(v.Addr().Interface()) {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(r.deviceNames(v.String()))
	case reflect.Pointer:
		if !v.IsNil() {
			r.walk(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			r.walk(v.Index(i))
		}
	case reflect.Map:
		r.walkMap(v)
	case reflect.Struct:
		_, isFact := v.Interface().(interface{ IsAbsent() bool })
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				r.walk(field)
			} else if isFact && i == 0 {
				r.walk(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
			}
		}
	}
}

func (r *Redactor) walkMap(v reflect.Value) {
	if v.IsNil() {
		return
	}
	entries := reflect.MakeMapWithSize(v.Type(), v.Len())
	for entry := v.MapRange(); entry.Next(); {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		key.SetIterKey(entry)
		value.SetIterValue(entry)
		r.walk(key)
		r.walk(value)
		entries.SetMapIndex(key, value)
	}
	v.Set(entries)
}

// replaceValue handles the types that identify, and reports whether nothing inside is left to do.
func (r *Redactor) replaceValue(pointer any) bool {
	switch p := pointer.(type) {
	case *ibaddr.GUID:
		*p = r.guid(*p)
	case *ibaddr.GID:
		*p = r.gid(*p)
	case *ibaddr.SubnetPrefix:
		*p = r.subnetPrefix(*p)
	case *netip.Addr:
		*p = r.ip(*p)
	case *netip.Prefix:
		*p = r.subnet(*p)
	case *host.List[netip.Prefix]:
		for i, address := range *p {
			(*p)[i] = r.address(address)
		}
	default:
		r.replaceText(pointer)
		return false
	}
	return true
}

func (r *Redactor) replaceText(pointer any) {
	switch p := pointer.(type) {
	case *host.Netdev:
		replace(&p.MAC, r.mac)
	case *host.Neighbour:
		p.MAC = r.mac(p.MAC)
	case *host.Rule:
		p.Other = r.addressesIn(p.Other)
	case *host.GPU:
		replace(&p.UUID, r.gpuUUID)
		replace(&p.NVLinkDomain, func(domain string) string {
			cluster, _, _ := strings.Cut(domain, ".")
			return r.uuid(cluster) + domain[len(cluster):]
		})
	case *host.QP:
		p.Owner = r.label("process", p.Owner)
	case *host.PortHealth:
		for tool := range p.Failures {
			p.Failures[tool] = "failed"
		}
	}
}

func (r *Redactor) digest(kind, text string, bytes int) string {
	mac := hmac.New(sha256.New, r.secret)
	fmt.Fprintf(mac, "%s\x00%s", kind, text)
	return hex.EncodeToString(mac.Sum(nil)[:bytes])
}

// label has enough bits that the names of a large fleet do not collide.
func (r *Redactor) label(kind, name string) string {
	if name == "" {
		return ""
	}
	return kind + "-" + r.digest(kind, name, 6)
}

// hostname keeps a short name the start of its long form.
func (r *Redactor) hostname(name string) string {
	if short, domain, ok := strings.Cut(name, "."); ok {
		return r.label("host", short) + "." + r.label("domain", domain)
	}
	return r.label("host", name)
}

func (r *Redactor) uuid(id string) string {
	d := r.digest("uuid", strings.ToLower(id), 16)
	return strings.Join([]string{d[:8], d[8:12], d[12:16], d[16:20], d[20:]}, "-")
}

// udev can name an interface after its MAC address, and an adapter after its GUID.
var namedAfterID = regexp.MustCompile(`\b(enx|wlx)([0-9a-f]{12})\b|\b(ibx|rocex|iwx|rdmax)([0-9a-f]{16})\b`)

func (r *Redactor) deviceNames(text string) string {
	if !strings.Contains(text, "x") {
		return text
	}
	return namedAfterID.ReplaceAllStringFunc(text, func(name string) string {
		parts := namedAfterID.FindStringSubmatch(name)
		if mac, _ := hex.DecodeString(parts[2]); len(mac) > 0 {
			return parts[1] + strings.ReplaceAll(r.mac(net.HardwareAddr(mac).String()), ":", "")
		}
		guid, _ := ibaddr.ParseGUID(parts[4])
		return fmt.Sprintf("%s%016x", parts[3], uint64(r.guid(guid)))
	})
}

var addressLike = regexp.MustCompile(`[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(/[0-9]+)?|[0-9]+(\.[0-9]+){3}(/[0-9]+)?`)

func (r *Redactor) addressesIn(text string) string {
	return addressLike.ReplaceAllStringFunc(text, func(word string) string {
		if subnet, err := netip.ParsePrefix(word); err == nil {
			return r.subnet(subnet).String()
		}
		address, _, _ := strings.Cut(word, "/")
		if ip, err := netip.ParseAddr(address); err == nil {
			return r.ip(ip).String() + word[len(address):]
		}
		return word
	})
}
