package aws

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"
)

// Logs prefers the live console, which only Nitro instances have, to the copy that EC2 posts after a change of state.
func (p *provider) Logs(ctx context.Context, id string) ([]byte, error) {
	output, err := p.console(ctx, id, true)
	if hasCode(err, codeUnsupported) || err == nil && len(output) == 0 {
		output, err = p.console(ctx, id, false)
	}
	if hasCode(err, codeNotFound, codeMalformed) {
		return nil, nil
	}
	return output, err
}

func (p *provider) console(ctx context.Context, id string, latest bool) ([]byte, error) {
	reply, err := p.ec2.GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &id, Latest: lo.EmptyableToPtr(latest)})
	if err != nil {
		return nil, classify(p.orAbsent(ctx, err, id), "reading the console of %s", id)
	}
	output, err := base64.StdEncoding.DecodeString(aws.ToString(reply.Output))
	if err != nil {
		return nil, fmt.Errorf("decoding the console of %s: %w", id, err)
	}
	return output, nil
}
