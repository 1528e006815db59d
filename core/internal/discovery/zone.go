package discovery

import (
	"context"
	"net/netip"
	"regexp"
	"strings"

	"github.com/miekg/dns"
)

const (
	// recordTTL and absenceTTL are in seconds. Absence is the shorter, as members wait on each other's names.
	recordTTL  = 5
	absenceTTL = 1
	// maxDatagram fits any path without fragments.
	maxDatagram = 1232
	// smallestRecord is the size of an A record with a compressed name.
	smallestRecord = 16
)

// serviceLabels matches what RFC 2782 puts before a name, and the part of it that is then a name too.
var serviceLabels = regexp.MustCompile(`^(_[^.]+\.)?_(tcp|udp)$`)

// zone answers for CLUSTER.remuda. and the names below it.
type zone struct {
	origin    string
	registry  Registry
	directory *directory
}

func newZone(cluster string, registry Registry) *zone {
	return &zone{origin: strings.ToLower(cluster) + ".remuda.", registry: registry, directory: newDirectory(registry)}
}

// ServeDNS implements dns.Handler.
func (z *zone) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	_ = w.WriteMsg(z.reply(query, w.LocalAddr().Network() == "udp")) // a client that hears nothing asks again
}

func (z *zone) reply(query *dns.Msg, datagram bool) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	size := dns.MinMsgSize
	edns := query.IsEdns0()
	if edns != nil {
		reply.SetEdns0(maxDatagram, false)
		size = min(max(int(edns.UDPSize()), size), maxDatagram)
	}
	if !datagram {
		size = dns.MaxMsgSize
	}
	switch {
	case edns != nil && edns.Version() != 0:
		reply.Rcode = dns.RcodeBadVers
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case !z.serves(query.Question[0]):
		reply.Rcode = dns.RcodeRefused
	case waitLoaded(context.Background(), z.registry) != nil:
		reply.Rcode = dns.RcodeServerFailure
	default:
		z.answer(reply, size/smallestRecord)
		wanted := len(reply.Answer)
		reply.Truncate(size)
		// Addresses left out of the additional section do not count, and over TCP there is nothing better to try.
		reply.Truncated = datagram && len(reply.Answer) < wanted
	}
	return reply
}

func (z *zone) serves(q dns.Question) bool {
	return q.Qclass == dns.ClassINET && q.Qtype != dns.TypeAXFR && q.Qtype != dns.TypeIXFR && dns.IsSubDomain(z.origin, q.Name)
}

// answer adds at most limit records, which must be more than can be sent.
func (z *zone) answer(reply *dns.Msg, limit int) {
	q := reply.Question[0]
	reply.Authoritative = true
	labels := dns.SplitDomainName(strings.ToLower(q.Name))
	labels = labels[:len(labels)-dns.CountLabel(z.origin)]
	switch last := len(labels) - 1; {
	case last >= 0:
		label := strings.Join(labels[:last], ".")
		if !z.directory.view(labels[last], func(group *groupIndex) { z.answerForGroup(reply, group, label, limit) }) {
			reply.Rcode = dns.RcodeNameError
		}
	case q.Qtype == dns.TypeSOA:
		reply.Answer = []dns.RR{z.authority()}
	}
	if len(reply.Answer) == 0 {
		reply.Ns = []dns.RR{z.authority()}
	}
}

// answerForGroup answers for a group's name, or for the given label below it.
func (z *zone) answerForGroup(reply *dns.Msg, group *groupIndex, label string, limit int) {
	q, set := reply.Question[0], group.inService
	switch hosts, exists := group.named(label); {
	case label == "":
	case serviceLabels.MatchString(label):
		if q.Qtype != dns.TypeSRV || !strings.Contains(label, ".") {
			return
		}
	case !exists:
		reply.Rcode = dns.RcodeNameError
		return
	case len(hosts) == 1 && hosts[0].family == alias:
		reply.Answer = []dns.RR{&dns.CNAME{Hdr: header(q.Name, dns.TypeCNAME), Target: hosts[0].alias()}}
		return
	default:
		set = newRecordSet(hosts)
	}

	switch q.Qtype {
	case dns.TypeA, dns.TypeANY:
		reply.Answer = addressRecords(q.Name, set[v4], limit)
	case dns.TypeAAAA:
		reply.Answer = addressRecords(q.Name, set[v6], limit)
	case dns.TypeSRV:
		for h := range rotated(set[:]...) {
			if len(reply.Answer) == limit {
				break
			}
			target := h.alias()
			if h.family != alias {
				target = group.nameOf(h) + "." + strings.ToLower(group.name) + "." + z.origin
				reply.Extra = append(reply.Extra, addressRecord(target, h.ip()))
			}
			reply.Answer = append(reply.Answer, &dns.SRV{Hdr: header(q.Name, dns.TypeSRV), Priority: 1, Weight: 1, Port: h.port, Target: target})
		}
	}
}

// addressRecords gives an address once, however many hosts share it.
func addressRecords(name string, hosts []*host, limit int) (records []dns.RR) {
	seen := make(map[netip.Addr]bool, min(len(hosts), limit))
	for h := range rotated(hosts) {
		if ip := h.ip(); !seen[ip] {
			seen[ip], records = true, append(records, addressRecord(name, ip))
		}
		if len(records) == limit {
			break
		}
	}
	return records
}

// authority tells resolvers how long they may remember that a name or record is absent.
func (z *zone) authority() dns.RR {
	soa := &dns.SOA{
		Hdr: header(z.origin, dns.TypeSOA), Ns: z.origin, Mbox: "hostmaster." + z.origin,
		Serial: 1, Refresh: 3600, Retry: 600, Expire: 86400, Minttl: absenceTTL,
	}
	soa.Hdr.Ttl = absenceTTL
	return soa
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: recordTTL}
}

func addressRecord(name string, address netip.Addr) dns.RR {
	if address.Is4() {
		return &dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()}
	}
	return &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()}
}
