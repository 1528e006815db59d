package aws

import (
	"context"
	"iter"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/remuda/remuda/sdk"
)

type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(ctx context.Context, options ...func(*ec2.Options)) (Page, error)
}

// pagesOf yields each page, until an error. Once it has a page, it waits out the rate limit instead of giving up.
func pagesOf[Page any](ctx context.Context, pages paginator[Page], options ...func(*ec2.Options)) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for first := true; pages.HasMorePages(); first = false {
			var page Page
			var err error
			_ = sdk.RetryThrottled(ctx, func() error { // err is what counts, as the SDK gave it
				if page, err = pages.NextPage(ctx, options...); err == nil || first {
					return nil
				}
				return classify(err, "reading the next page")
			})
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}
