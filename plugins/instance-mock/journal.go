package mock

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	journalName    = "journal.jsonl"
	journalVersion = 1
	// lockRetry is the pause between tries for the lock. A blocking flock could not be cancelled.
	lockRetry = 500 * time.Microsecond
)

type op string

const (
	opInit      op = "init"
	opCall      op = "call"
	opCreate    op = "create"
	opDestroy   op = "destroy"
	opTag       op = "tag"
	opKill      op = "kill"
	opStop      op = "stop"
	opImpair    op = "impair"
	opHeal      op = "heal"
	opProtect   op = "protect"
	opUnprotect op = "unprotect"
	opCapacity  op = "capacity"
	opPowerOff  op = "power_off"
	opPowerOn   op = "power_on"
	opReboot    op = "reboot"
	opNotice    op = "notice"
	opHide      op = "hide"
	opShow      op = "show"
	opPrint     op = "print"
	opAlias     op = "alias"
	opAttach    op = "attach"
	opDetach    op = "detach"
)

// entry is one line of the journal. docs/plugins/instance-mock.md says which fields each op has.
type entry struct {
	Time stamp `json:"time"`
	Op   op    `json:"op"`

	Version int    `json:"version,omitempty"`
	Cloud   string `json:"cloud,omitempty"`

	Method string `json:"method,omitempty"`
	Error  string `json:"error,omitempty"`
	Lost   bool   `json:"lost,omitempty"`

	ID        string            `json:"id,omitempty"`
	Name      string            `json:"name,omitempty"`
	Address   string            `json:"address,omitempty"`
	Token     string            `json:"token,omitempty"`
	Tags      map[string]string `json:"tags,omitzero"`
	Template  *Template         `json:"template,omitempty"`
	Impaired  bool              `json:"impaired,omitempty"`
	RunningAt stamp             `json:"running_at,omitzero"`
	GoneAt    stamp             `json:"gone_at,omitzero"`
	StoppedAt stamp             `json:"stopped_at,omitzero"`
	Suspended bool              `json:"suspended,omitempty"`
	Lasting   bool              `json:"lasting,omitempty"`
	Text      string            `json:"text,omitempty"`

	Kind instance.NoticeKind `json:"kind,omitempty"`
	At   stamp               `json:"at,omitzero"`

	Zone     string `json:"zone,omitempty"`
	Capacity *int   `json:"capacity,omitempty"`

	Image    string `json:"image,omitempty"`
	Balancer string `json:"balancer,omitempty"`
}

// stamp is a time written with all nine digits, so that stamps also sort as text.
type stamp struct{ time.Time }

func (s stamp) MarshalJSON() ([]byte, error) {
	return s.UTC().AppendFormat(nil, `"2006-01-02T15:04:05.000000000Z"`), nil
}

// journal is an append-only file that several processes take turns to read and write.
type journal struct {
	file *os.File
	// offset and lines measure how much has been read.
	offset int64
	lines  int
}

func (j *journal) lock(ctx context.Context) error {
	for {
		err := syscall.Flock(int(j.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if err := sleep(ctx, lockRetry); err != nil {
			return fmt.Errorf("waiting for another process to unlock %s: %w", j.file.Name(), err)
		}
	}
}

func (j *journal) unlock() {
	_ = syscall.Flock(int(j.file.Fd()), syscall.LOCK_UN) // It fails only on a closed file, which holds no lock.
}

// catchUp applies the lines that have not been read yet. The caller holds the lock.
func (j *journal) catchUp(apply func(entry) error) error {
	info, err := j.file.Stat()
	switch {
	case err != nil:
		return err
	case info.Size() == j.offset:
		return nil
	case info.Size() < j.offset:
		return fmt.Errorf("%s has shrunk while in use; restart the core", j.file.Name())
	}
	reader := bufio.NewReader(io.NewSectionReader(j.file, j.offset, info.Size()-j.offset))
	for {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if len(line) == 0 {
				return nil
			}
			// The writer of an unfinished line died, and nobody has been told of what it says.
			return j.file.Truncate(j.offset)
		}
		var e entry
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if err == nil {
			err = apply(e)
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", j.file.Name(), j.lines+1, err)
		}
		j.offset += int64(len(line))
		j.lines++
	}
}

// append adds the entries in one write. The caller holds the lock and has caught up.
func (j *journal) append(entries []entry) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i := range entries {
		if err := encoder.Encode(&entries[i]); err != nil {
			return err
		}
	}
	if _, err := j.file.Write(lines.Bytes()); err != nil {
		return err
	}
	j.offset += int64(lines.Len())
	j.lines += len(entries)
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
