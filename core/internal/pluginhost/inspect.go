package pluginhost

import (
	"context"
	"encoding/json"
	"errors"

	"google.golang.org/grpc"

	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

// Problem is one fault in settings or a template.
type Problem struct {
	// Field is a dotted path such as "volumes.0.id", or empty for the block as a whole.
	Field   string
	Message string
}

// Inspector is a running plugin that is never configured, and so needs no credentials.
// It is not restarted if it dies.
type Inspector struct{ link *link }

// Open runs a plugin to ask about its schema and have it check values. The caller must close it.
func (h Host) Open(ctx context.Context, plugin Plugin) (*Inspector, error) {
	source, err := h.sourceOf(plugin, "", h.logger(plugin.Type))
	if err != nil {
		return nil, err
	}
	l, err := source.open(ctx)
	if err != nil {
		return nil, err
	}
	return &Inspector{l}, nil
}

// Kind is what the plugin says it is.
func (i *Inspector) Kind() Kind { return i.link.kind }

// Version is the plugin's own version, for people.
func (i *Inspector) Version() string { return i.link.version }

// Schema describes what a user can write for the plugin.
func (i *Inspector) Schema() schema.Plugin { return i.link.schema }

// Declared reports whether the plugin says that it can power off, suspend, reboot, resolve and reconfigure.
func (i *Inspector) Declared() instance.Abilities { return i.link.declared }

// ValidateSettings returns what is wrong with settings. An error means that they were not checked.
func (i *Inspector) ValidateSettings(ctx context.Context, settings json.RawMessage) ([]Problem, error) {
	return i.link.validateSettings(ctx, settings)
}

// ValidateTemplate returns what is wrong with a template. An error means that it was not checked.
func (i *Inspector) ValidateTemplate(ctx context.Context, template json.RawMessage, use instance.Use) ([]Problem, error) {
	return i.link.validateTemplate(ctx, template, use)
}

// Claims returns what a member's template names that only one instance can hold.
func (i *Inspector) Claims(ctx context.Context, template json.RawMessage, use instance.Use) ([]instance.Claim, error) {
	return i.link.claims(ctx, template, use)
}

// Close stops the plugin.
func (i *Inspector) Close() error {
	i.link.close()
	return nil
}

func (l *link) validateSettings(ctx context.Context, settings json.RawMessage) ([]Problem, error) {
	var response *pb.ValidateSettingsResponse
	err := l.call(ctx, "ValidateSettings", l.times.call, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		response, err = pb.NewPluginServiceClient(conn).ValidateSettings(ctx, &pb.ValidateSettingsRequest{SettingsJson: object(settings)})
		return err
	})
	return verdict(response.GetProblems(), err)
}

func (l *link) validateTemplate(ctx context.Context, template json.RawMessage, use instance.Use) ([]Problem, error) {
	response, err := l.inspectTemplate(ctx, template, use)
	return verdict(response.GetProblems(), err)
}

func (l *link) claims(ctx context.Context, template json.RawMessage, use instance.Use) (claims []instance.Claim, _ error) {
	response, err := l.inspectTemplate(ctx, template, use)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	for _, claim := range response.GetClaims() {
		claims = append(claims, instance.Claim{Field: claim.GetField(), Resource: claim.GetResource()})
	}
	return claims, err
}

func (l *link) inspectTemplate(ctx context.Context, template json.RawMessage, use instance.Use) (response *pb.ValidateTemplateResponse, _ error) {
	err := l.call(ctx, "ValidateTemplate", l.times.call, func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		request := &pb.ValidateTemplateRequest{
			TemplateJson: object(template), Member: use.Member, PowerOff: use.PowerOff, Suspend: use.Suspend, Reboot: use.Reboot,
		}
		response, err = pb.NewInstanceServiceClient(conn).ValidateTemplate(ctx, request)
		return err
	})
	return response, err
}

func verdict(found []*pb.Problem, err error) ([]Problem, error) {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil // a plugin need not validate
	}
	var problems []Problem
	for _, problem := range found {
		problems = append(problems, Problem{Field: problem.GetField(), Message: problem.GetMessage()})
	}
	return problems, err
}

// object keeps the protocol's promise that values are a JSON object, even when nothing is set.
func object(values json.RawMessage) []byte {
	if len(values) == 0 || string(values) == "null" {
		return []byte("{}")
	}
	return values
}
