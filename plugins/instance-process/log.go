package process

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	// maxQuoted is how many bytes at the end of a log are searched for its last line.
	maxQuoted      = 512
	rotatedSuffix  = ".1"
	rotateInterval = time.Second
	// rotateSlack is how much of what is written during a rotation is kept too. It ends the chase of a fast writer.
	rotateSlack = 256 << 10
)

func (p *provider) Logs(ctx context.Context, id string) (output []byte, _ error) {
	err := p.transact(ctx, func() (err error) {
		if r := p.store.find(id); r != nil {
			output, err = tail(r.logFile(p.dir), instance.MaxLogBytes)
		}
		return err
	})
	return output, err
}

// lastLine returns the last line of a log that is not blank, or nothing if it cannot be had whole.
func lastLine(path string) string {
	end, err := tail(path, maxQuoted)
	if err != nil {
		return ""
	}
	text := strings.TrimRight(string(end), " \t\r\n")
	return strings.ToValidUTF8(strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]), "\uFFFD")
}

// tail returns at most size bytes from the end of a log, and from the start of a line: half a line may
// hold half a secret, which the core would not recognise and redact.
func tail(path string, size int) ([]byte, error) {
	var text []byte
	for _, file := range []string{path, path + rotatedSuffix} {
		earlier, err := readEnd(file, size+1-len(text))
		if err != nil {
			return nil, err
		}
		if text = append(earlier, text...); len(text) > size {
			_, text, _ = bytes.Cut(text, []byte("\n"))
			break
		}
	}
	// A writer that does not append leaves a hole where the file was truncated.
	return bytes.TrimLeft(text, "\x00"), nil
}

func readEnd(path string, size int) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	start := max(info.Size()-int64(size), 0)
	return io.ReadAll(io.NewSectionReader(file, start, info.Size()-start))
}

// rotateLogs holds logs to their limit. A process writes straight to its file, so that it depends on no
// plugin, and the file must therefore be copied and truncated where it is.
func (p *provider) rotateLogs(now time.Time) {
	if p.logLimit == 0 || now.Sub(p.rotatedAt) < rotateInterval {
		return
	}
	p.rotatedAt = now
	for _, r := range p.store.Records {
		if r.Swept {
			continue
		}
		if err := rotate(r.logFile(p.dir), p.logLimit); err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.env.Log.Warn("cannot rotate an instance's log", "id", r.ID, "error", err)
		}
	}
}

func rotate(path string, limit int64) error {
	var stat syscall.Stat_t
	// Blocks are counted too, since a hole takes no room.
	if err := syscall.Stat(path, &stat); err != nil || min(stat.Size, stat.Blocks*512) < limit {
		return err
	}
	log, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	rotated, err := os.OpenFile(path+rotatedSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		defer rotated.Close()
		_, err = io.Copy(rotated, io.NewSectionReader(log, stat.Size-limit, limit+rotateSlack))
	}
	// A copy that fails for want of room makes truncating all the more urgent.
	return errors.Join(err, log.Truncate(0))
}
