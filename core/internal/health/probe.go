package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/hooks"
)

const (
	// minStall is the least by which the core must be late in noticing a timeout, for that to be no failure.
	minStall = 250 * time.Millisecond
	// maxQuoteBytes is the longest body or line of output that a failure quotes. A longer one is left
	// out whole, since a cut could split a secret and so hide it from scrubbing.
	maxQuoteBytes = 300
)

// lacks are the errors of a host that has run out of descriptors, memory, ports or processes.
var lacks = []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EADDRNOTAVAIL, syscall.EAGAIN}

// faultyCheck is a failure that is no answer of the instance's.
type faultyCheck struct{ error }

func (f faultyCheck) Unwrap() error { return f.error }

// probe runs the target's check once, and returns why it failed.
func probe(ctx context.Context, run command.Runner, target Target) error {
	err := runCheck(ctx, run, target)
	if err == nil {
		return nil
	}
	dns, isDNS := errors.AsType[*net.DNSError](err)
	for _, lack := range lacks {
		// The resolver keeps only an error's text. The rest of err is left out, since it may name a secret.
		if errors.Is(err, lack) || isDNS && strings.HasSuffix(dns.Err, lack.Error()) {
			return fmt.Errorf("%w: %w", ErrNotMade, lack)
		}
	}
	return err
}

func runCheck(ctx context.Context, run command.Runner, target Target) error {
	check := target.Check
	target.Port = cmp.Or(check.Port, target.Port)
	if len(check.Command) > 0 {
		return probeCommand(ctx, run, target)
	}
	// Dialling with no address would reach this host, and take its health for the instance's.
	if target.Address == "" {
		return faultyCheck{errors.New("the instance has no address to probe")}
	}
	if target.Port == 0 {
		return faultyCheck{errors.New("the instance has no port of its own; set port in its health or check block")}
	}

	endpoint, deadline := net.JoinHostPort(target.Address, strconv.Itoa(target.Port)), time.Now().Add(check.Timeout.Std())
	err := probeNetwork(ctx, endpoint, check, deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return timedOut(endpoint, check.Timeout, time.Since(deadline))
	}
	return err
}

// timedOut does not blame the instance if the core was late to notice, since an answer may have lain unread.
func timedOut(endpoint string, timeout fleet.Duration, late time.Duration) error {
	err := fmt.Errorf("%s did not answer within %s", endpoint, timeout)
	if late > max(timeout.Std()/5, minStall) {
		return fmt.Errorf("%w: it was stalled, and cannot be sure that %w", ErrNotMade, err)
	}
	return err
}

func probeCommand(ctx context.Context, run command.Runner, target Target) error {
	subject := hooks.Subject{
		Group: target.Group, Member: target.Member, InstanceID: target.Ref.ID, Address: target.Address, Port: target.Port,
	}
	output, err := run(ctx, command.Command{
		Argv: target.Check.Command, Env: subject.Environ(), Timeout: target.Check.Timeout.Std(),
	})
	if err == nil {
		return nil
	}
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		err = faultyCheck{err}
	}
	text := strings.TrimSpace(output.Combined)
	return quoting(err, text[strings.LastIndexByte(text, '\n')+1:])
}

// quoting adds the instance's own words to a failure, as one line of printable text.
func quoting(err error, words string) error {
	if len(words) > maxQuoteBytes || strings.TrimSpace(words) == "" {
		return err
	}
	printable := strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, words)
	return fmt.Errorf("%w: %s", err, strings.TrimSpace(printable))
}
