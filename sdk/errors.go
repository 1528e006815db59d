package sdk

import (
	"errors"
	"fmt"
	"net/http"
)

// Class tells the core what a failed call means, and so what to do next.
type Class string

// Every class but Unknown promises that the call changed nothing beyond what it returned.
const (
	// Unknown means that the call may or may not have taken effect. It is the class of any plain error.
	Unknown Class = "unknown"
	// Invalid means that the request is wrong and will stay wrong.
	Invalid Class = "invalid"
	// Denied means that the credentials are missing or do not allow the call.
	Denied Class = "denied"
	// Throttled means that the call was turned away unread, and may be repeated later.
	Throttled Class = "throttled"
	// NoCapacity means that there is no stock or quota here. Another placement may have some.
	NoCapacity Class = "no_capacity"
	// Busy means that something the call needs, such as an address or a disk, is not ready yet.
	Busy Class = "busy"
)

// Error is a failure with a class.
type Error struct {
	Class Class
	// Field is the dotted path of the setting or template field at fault, such as "volumes.0.id".
	// With it, the core points at the line in the user's file.
	Field string
	Err   error
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Err.Error()
	}
	return e.Field + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Errorf formats an error of the given class, as fmt.Errorf does.
func Errorf(class Class, format string, args ...any) error {
	return &Error{Class: class, Err: fmt.Errorf(format, args...)}
}

// FieldErrorf formats an Invalid error about one field. Report several with errors.Join.
func FieldErrorf(field, format string, args ...any) error {
	return &Error{Class: Invalid, Field: field, Err: fmt.Errorf(format, args...)}
}

// ClassOf returns the class of the first Error in err's tree, or Unknown.
func ClassOf(err error) Class {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified.Class
	}
	return Unknown
}

// ClassOfStatus returns the class of a request that was answered with an HTTP status. Go by the platform's own
// error code first: a status never shows NoCapacity or Busy, and many platforms send 403 for a quota.
func ClassOfStatus(status int) Class {
	switch status {
	case http.StatusTooManyRequests:
		return Throttled
	case http.StatusUnauthorized, http.StatusForbidden:
		return Denied
	case http.StatusBadRequest, http.StatusNotFound, http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge,
		http.StatusUnprocessableEntity:
		return Invalid
	}
	return Unknown
}
