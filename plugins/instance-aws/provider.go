// Package aws is the instance provider for Amazon EC2.
package aws

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// maxBatch follows AWS's advice to split large launches into hundreds.
const maxBatch = 100

type provider struct {
	info instance.Info
	log  hclog.Logger
	ec2  *ec2.Client
	elb  *elb.Client
	sqs  *sqs.Client
	ssm  *ssm.Client
	// targetGroupPrefix is what the ARNs of the account's target groups in the region start with.
	targetGroupPrefix string

	cluster, queueURL string
	notices           noticeBoard
	spotDeniedAt      atomic.Pointer[time.Time]

	sweptAt   atomic.Pointer[time.Time]
	sizes     sizeCatalog
	shortages shortages
	roots     sync.Map // image ID -> imageRoot
	// launched holds the instances that EC2 may still deny knowing.
	launched lagWindow
	// spent holds the tokens that EC2 calls used, though it shows no instance of theirs.
	spent lagWindow
	// stopped holds the instances that EC2 may still list as running.
	stopped lagWindow
	// ending holds the instances that are still given time to shut down by themselves.
	ending lagWindow
	// watches holds the values of watchTag that EC2 may not list yet.
	watches recentWrites
	// ordered holds the data volumes that were asked for, and that EC2 may not list yet.
	ordered lagWindow
}

var _ interface {
	instance.Tagger
	instance.Finisher[Template]
	instance.Drainer[Template]
	instance.Suspender
	instance.Rebooter
	instance.LogReader
	instance.Retirer
	instance.Resolver[Template]
	instance.Reconfigurer[Template]
} = (*provider)(nil)

// Abilities says what the provider offers, so that a file can be checked without credentials.
func (Template) Abilities() instance.Abilities {
	return instance.AbilitiesOf[Template]((*provider)(nil))
}

// New connects to an account through AWS's standard credential chain.
func New(ctx context.Context, env sdk.Env, settings Settings) (instance.Provider[Template], error) {
	cfg, err := loadConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, classify(err, "finding the AWS account")
	}
	identity, err := arn.Parse(aws.ToString(caller.Arn))
	if err != nil {
		return nil, fmt.Errorf("finding the AWS account: %w", err)
	}
	cfg.APIOptions = append(cfg.APIOptions, newPacer().install)
	return &provider{
		info: instance.Info{
			Scope:    fmt.Sprintf("aws:%s:%s", aws.ToString(caller.Account), cfg.Region),
			ListLag:  settings.ListLag,
			MaxBatch: maxBatch,
			Tokens:   true,
		},
		log:      env.Log,
		ec2:      ec2.NewFromConfig(cfg, func(o *ec2.Options) { o.HTTPClient = plainBodyClient{o.HTTPClient} }),
		elb:      elb.NewFromConfig(cfg, func(o *elb.Options) { o.HTTPClient = plainBodyClient{o.HTTPClient} }),
		sqs:      sqs.NewFromConfig(cfg, func(o *sqs.Options) { o.HTTPClient = plainBodyClient{o.HTTPClient} }),
		ssm:      ssm.NewFromConfig(cfg, func(o *ssm.Options) { o.HTTPClient = plainBodyClient{o.HTTPClient} }),
		cluster:  env.Cluster,
		queueURL: settings.NoticeQueueURL,
		stopped:  lagWindow{lag: settings.ListLag},
		launched: lagWindow{lag: settings.ListLag},
		spent:    lagWindow{lag: settings.ListLag},
		watches:  recentWrites{lag: settings.ListLag},
		ordered:  lagWindow{lag: settings.ListLag},
		ending:   lagWindow{lag: settings.ForceTerminateAfter},

		targetGroupPrefix: arn.ARN{
			Partition: identity.Partition, Service: "elasticloadbalancing", Region: cfg.Region,
			AccountID: aws.ToString(caller.Account), Resource: "targetgroup/",
		}.String(),
	}, nil
}

func (p *provider) Info() instance.Info { return p.info }

func loadConfig(ctx context.Context, settings Settings) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(settings.Region),
		config.WithSharedConfigProfile(settings.Profile),
		config.WithAppID("remuda"),
		config.WithRetryer(retryBriefly),
	)
	if err != nil {
		return cfg, sdk.Errorf(sdk.Invalid, "reading the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return cfg, sdk.FieldErrorf("region", "is not set here, in AWS_REGION or in the profile")
	}
	if settings.Endpoint != "" {
		cfg.BaseEndpoint = &settings.Endpoint
	}
	if role := settings.AssumeRole; role != nil {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role.RoleARN,
			func(o *stscreds.AssumeRoleOptions) {
				o.RoleSessionName = role.SessionName
				o.ExternalID = lo.EmptyableToPtr(role.ExternalID)
			}))
	}
	cfg.Credentials = classifiedCredentials{cfg.Credentials}
	return cfg, nil
}

// retryBriefly lets a long list survive one bad page. Longer waits are the core's business.
func retryBriefly() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.Backoff = retry.NewExponentialJitterBackoff(time.Second)
		o.RateLimiter = ratelimit.None // The pacer limits calls, and an empty retry quota would hide the cause.
	})
}

// once turns retries off for a call that changes something. Otherwise a throttled second attempt
// would hide a first that took effect, and capacity errors, which come as HTTP 500, would be repeated.
func once(o *ec2.Options) { o.Retryer = aws.NopRetryer{} }

func onceELB(o *elb.Options) { o.Retryer = aws.NopRetryer{} }
