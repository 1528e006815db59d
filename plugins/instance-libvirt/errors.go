package libvirt

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda/remuda/sdk"
)

// is reports whether the daemon answered with one of these codes.
func is(err error, codes ...virt.ErrorNumber) bool {
	answer, ok := errors.AsType[virt.Error](err)
	return ok && slices.Contains(codes, virt.ErrorNumber(answer.Code))
}

func except(err error, codes ...virt.ErrorNumber) error {
	if is(err, codes...) {
		return nil
	}
	return err
}

func denied(err error) error { return &sdk.Error{Class: sdk.Denied, Err: err} }

// classifyConnect classes a failure to connect, which cannot have changed anything.
func classifyConnect(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if untrusted || errors.Is(err, fs.ErrPermission) || is(err, virt.ErrAuthFailed, virt.ErrAuthUnavailable, virt.ErrAccessDenied) {
		return denied(err)
	}
	return err
}

// classifyStart classes a launch or a start that is known to have left nothing running. A shortage has no code of
// its own: libvirt passes on the words of QEMU or the kernel.
func classifyStart(err error) error {
	answer, ok := errors.AsType[virt.Error](err)
	says := func(words string) bool { return strings.Contains(answer.Message, words) }
	switch {
	case !ok || sdk.ClassOf(err) != sdk.Unknown:
		return err
	case says("Cannot allocate memory") || says("No space left on device") || says("Disk quota exceeded"):
		return &sdk.Error{Class: sdk.NoCapacity, Err: err}
	case is(err, virt.ErrConfigUnsupported, virt.ErrXMLError, virt.ErrXMLDetail):
		return &sdk.Error{Class: sdk.Invalid, Err: err}
	case is(err, virt.ErrAccessDenied, virt.ErrOperationDenied):
		return denied(err)
	}
	return err
}
