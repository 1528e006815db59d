package aws

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda/remuda/sdk/instance"
)

// noticeTag keeps a notice from the queue on its instance, as "KIND TIME", for the next process that lists.
// Lists leave it out of the tags. Another format would have to use another key.
const noticeTag = "remuda-notice"

// keepNotices outlasts the hour for which a terminated instance is listed.
const keepNotices = 2 * time.Hour

// byGravity starts with the zero Notice's kind.
var byGravity = []instance.NoticeKind{"", instance.Advice, instance.Maintenance, instance.Termination}

// takenReasons are the state reasons of an instance that EC2 has taken away.
var takenReasons = []string{"Server.SpotInstanceTermination", "Server.SpotInstanceShutdown", "Server.ScheduledStop"}

func outranks(a, b instance.Notice) bool {
	return slices.Index(byGravity, a.Kind) > slices.Index(byGravity, b.Kind)
}

// graver returns the graver notice, or the sooner of two of a kind.
func graver(a, b instance.Notice) instance.Notice {
	if outranks(b, a) || a.Kind == b.Kind && b.At.Before(a.At) {
		return b
	}
	return a
}

func formatNotice(n instance.Notice) string {
	return string(n.Kind) + " " + n.At.UTC().Format(time.RFC3339)
}

// parseNotice returns no notice for text that formatNotice did not write.
func parseNotice(text string) instance.Notice {
	kind, timestamp, _ := strings.Cut(text, " ")
	at, err := time.Parse(time.RFC3339, timestamp)
	if err != nil || slices.Index(byGravity, instance.NoticeKind(kind)) < 1 {
		return instance.Notice{}
	}
	return instance.Notice{Kind: instance.NoticeKind(kind), At: at}
}

// takenNotice dates a loss from text like "Service initiated (2030-01-02 03:04:05 GMT)", which is all that EC2 gives.
func takenNotice(described types.Instance) instance.Notice {
	_, timestamp, _ := strings.Cut(aws.ToString(described.StateTransitionReason), "(")
	at, err := time.Parse(time.DateTime+" GMT)", timestamp)
	if err != nil {
		at = aws.ToTime(described.LaunchTime) // past, and the same in every list
	}
	return instance.Notice{Kind: instance.Termination, At: at}
}

// noticeBoard remembers spot notices, which are never withdrawn. Their sources fall silent, and differ
// by seconds, so the first time that is heard for a kind stands.
type noticeBoard struct {
	mu   sync.Mutex
	byID map[string]posting
}

type posting struct {
	instance.Notice
	heardAt time.Time
}

func (b *noticeBoard) post(id string, notice instance.Notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byID == nil {
		b.byID = map[string]posting{}
	}
	if outranks(notice, b.byID[id].Notice) {
		b.byID[id] = posting{notice, time.Now()}
	}
}

// apply gives each machine its spot notice, unless it has a graver one.
func (b *noticeBoard) apply(machines []machine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.byID, func(_ string, p posting) bool { return time.Since(p.heardAt) > keepNotices })
	for i := range machines {
		m := &machines[i]
		posted := b.byID[m.ID].Notice
		if posted.At.Before(m.LaunchedAt) { // It has been started again since.
			delete(b.byID, m.ID)
			posted = instance.Notice{}
		}
		if m.spotNotice = m.stored; outranks(posted, m.stored) {
			m.spotNotice = posted
		}
		if m.isDown() && m.spotNotice.Kind == instance.Termination {
			m.Notice = m.spotNotice
		} else {
			m.Notice = graver(m.Notice, m.spotNotice)
		}
	}
}
