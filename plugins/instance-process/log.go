package process

import (
	"os"
	"strings"
)

// maxQuoted is how many bytes at the end of a log are searched for its last line.
const maxQuoted = 512

// lastLine returns the last line of a log that is not blank, or nothing if it cannot be had whole: half a
// line may hold half a secret, which the core would not recognise and redact.
func lastLine(path string) string {
	log, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return ""
	}
	end := make([]byte, min(info.Size(), maxQuoted))
	if _, err := log.ReadAt(end, info.Size()-int64(len(end))); err != nil {
		return ""
	}
	text := strings.TrimRight(string(end), " \t\r\n")
	start := strings.LastIndexByte(text, '\n') + 1
	if start == 0 && info.Size() > maxQuoted {
		return ""
	}
	return strings.ToValidUTF8(strings.TrimSpace(text[start:]), "\uFFFD")
}
