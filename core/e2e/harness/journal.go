package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// Entry is a line of the mock's journal. It follows docs/plugins/instance-mock.md and shares no code with the mock.
type Entry struct {
	Time time.Time `json:"time"`
	Op   string    `json:"op"`

	Method string `json:"method"`
	Error  string `json:"error"`
	Lost   bool   `json:"lost"`

	ID      string `json:"id"`
	Address string `json:"address"`
	// Token is empty for an instance that was added by hand.
	Token     string            `json:"token"`
	Tags      map[string]string `json:"tags"`
	Template  Template          `json:"template"`
	Impaired  bool              `json:"impaired"`
	RunningAt time.Time         `json:"running_at"`
	GoneAt    time.Time         `json:"gone_at"`
	Suspended bool              `json:"suspended"`
	// Lasting is an impairment that no reboot heals.
	Lasting bool `json:"lasting"`
	// Balancer is what an instance is attached to, or detached from.
	Balancer string `json:"balancer"`
	// Kind and At are a notice's.
	Kind instance.NoticeKind `json:"kind"`
	At   time.Time           `json:"at"`
}

// Template is what a mock instance was launched from.
type Template struct {
	Image    string `json:"image"`
	Zone     string `json:"zone"`
	UserData string `json:"user_data"`
}

// Journal is the history of a mock cloud, oldest first.
type Journal []Entry

// ParseJournal reads a journal's text, less a last line that is still being written.
func ParseJournal(text string) (Journal, error) {
	var journal Journal
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		var entry Entry
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			return nil, fmt.Errorf("line %d of the journal: %w", len(journal)+1, err)
		}
		journal = append(journal, entry)
	}
	return journal, nil
}

// Merge joins the journals of several clouds, to judge a group that spans them.
func Merge(journals ...Journal) Journal {
	merged := slices.Concat(journals...)
	slices.SortStableFunc(merged, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return merged
}
