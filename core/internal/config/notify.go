package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

var notifySchema = bodySchema("url", "format", "events", "secret")

func (b block) receiver(name string) fleet.Receiver {
	receiver := fleet.Receiver{Name: name}
	b.required("url", func() bool {
		found := b.credential("url", &receiver.URL)
		receiver.URL = strings.TrimSpace(receiver.URL)
		if parsed, err := url.Parse(receiver.URL); found && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
			b.invalid("url", errors.New("must be a URL that starts with https:// or http://"))
		}
		return found
	})
	if b.credential("secret", &receiver.Secret) && receiver.Secret == "" {
		b.invalid("secret", errors.New("is empty; leave it out, or make it null, to sign nothing"))
	}
	format := "json"
	b.text("format", &format)
	if receiver.Slack = format == "slack"; !receiver.Slack && format != "json" {
		b.invalid("format", errors.New(`must be "json" or "slack"`))
	}
	if events, ok := b.secret("events", stringList); ok {
		receiver.Events = stringsIn(events)
		if len(receiver.Events) == 0 {
			b.invalid("events", errors.New("is empty; leave it out to send every warning"))
		}
	}
	if i := slices.IndexFunc(receiver.Events, func(kind string) bool { return fleet.EventTypes[kind] == "" }); i >= 0 {
		b.invalid("events", fmt.Errorf("has %.40q, which is no type of event. The types are %s", receiver.Events[i], strings.Join(slices.Sorted(maps.Keys(fleet.EventTypes)), ", ")))
	}
	return receiver
}

// credential evaluates text that is never shown, whether or not it was marked as sensitive.
func (b block) credential(name string, target *string) bool {
	value, ok := b.value(schema.Field{Name: name, Type: stringType, Sensitive: true})
	return store(target, value, ok, func(value cty.Value) string {
		value, _ = value.UnmarkDeep()
		return value.AsString()
	})
}
