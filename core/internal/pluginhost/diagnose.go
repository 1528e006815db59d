package pluginhost

import (
	"crypto/sha256"
	"debug/elf"
	"debug/macho"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/remuda/remuda/internal/wire"
)

// The errors here continue a sentence that starts "the plugin PATH".

func checkDigest(path, want string) error {
	if want = strings.ToLower(strings.TrimSpace(want)); want == "" {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot be read to check its sha256: %w", err)
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return fmt.Errorf("cannot be read to check its sha256: %w", err)
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != want {
		return fmt.Errorf("has the sha256 %s, but the configuration wants %s: reinstall the plugin or, if you trust this one, update sha256", got, want)
	}
	return nil
}

// explainExec says why the system would not run a program.
func explainExec(path string, err error) error {
	info, statErr := os.Stat(path)
	switch {
	case statErr != nil:
		return fmt.Errorf("cannot be reached (%w): reinstall it, or correct the path", statErr)
	case info.IsDir():
		return errors.New("is a folder: give the path of the program inside it")
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("is not executable by user %d (mode %s, owner %d): run chmod +x on it, and keep it off noexec mounts",
			os.Geteuid(), info.Mode(), info.Sys().(*syscall.Stat_t).Uid)
	}
	here := runtime.GOOS + "/" + runtime.GOARCH
	switch built := platformOf(path); {
	case built != "" && built != here:
		return fmt.Errorf("is built for %s, but this machine is %s: install the build for %[2]s", built, here)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("is not a program for %s: install the build for %[1]s or, if it is a script, start it with a #! line", here)
	case errors.Is(err, os.ErrNotExist):
		return errors.New("needs an interpreter or loader that is missing: install what its #! line names and save it with LF line ends, or use a static build")
	}
	return fmt.Errorf("cannot be run: %w", err)
}

// platformOf returns a binary's system and architecture in Go's words, or nothing for other files.
func platformOf(path string) string {
	goArch := strings.NewReplacer("em_x86_64", "amd64", "em_aarch64", "arm64", "em_", "", "cpu", "")
	if file, err := elf.Open(path); err == nil {
		defer file.Close()
		return "linux/" + goArch.Replace(strings.ToLower(file.Machine.String()))
	}
	if file, err := macho.Open(path); err == nil {
		defer file.Close()
		return "darwin/" + goArch.Replace(strings.ToLower(file.Cpu.String()))
	}
	return ""
}

var handshakeLine = regexp.MustCompile(`^1\|(\d+)\|(\w+)\|[^|]+(?:\|(\w+))?`)

// checkHandshake judges a plugin's first line before go-plugin does, whose errors say less.
func checkHandshake(line string) error {
	parts := handshakeLine.FindStringSubmatch(line)
	if parts == nil {
		return fmt.Errorf("printed %.200q before its handshake: check that it is a Remuda plugin, and make it write such text to stderr or its log", line)
	}
	switch version, _ := strconv.Atoi(parts[1]); {
	case version > wire.Version:
		return fmt.Errorf("speaks protocol %d, but this Remuda speaks %d: upgrade Remuda, or install an older release of the plugin", version, wire.Version)
	case version < wire.Version:
		return fmt.Errorf("speaks protocol %d, but this Remuda speaks %d: upgrade the plugin, or rebuild it with the current SDK", version, wire.Version)
	case parts[2] != "unix" || parts[3] != "grpc":
		// Any user of the machine could reach a TCP port, and act with the plugin's credentials.
		return fmt.Errorf("offered %q: make it serve gRPC on a Unix socket, and print 1|%d|unix|SOCKET|grpc", line, wire.Version)
	}
	return nil
}
